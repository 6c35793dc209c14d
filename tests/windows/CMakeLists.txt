belay_test_program(epochs SOURCES epochs.c USES mpi_abi)
belay_test_program(sparse_window SOURCES sparse.c USES mpi_abi)
belay_test_program(neighbours SOURCES neighbours.c USES mpi_abi)
