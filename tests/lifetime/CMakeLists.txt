belay_test_program(lifetime SOURCES lifetime.c USES mpi_abi)
