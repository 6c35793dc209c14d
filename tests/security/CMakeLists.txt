belay_test_program(holder SOURCES holder.c USES mpi_abi)
