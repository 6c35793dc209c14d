belay_test_program(journal SOURCES journal.c USES mpi_abi)
