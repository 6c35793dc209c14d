belay_test_program(epochs SOURCES epochs.c USES mpi_abi)
