belay_test_program(scribe SOURCES scribe.c USES mpi_abi)
