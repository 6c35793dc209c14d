belay_test_program(lifetime SOURCES lifetime.c USES mpi_abi)
belay_test_program(step_buffers SOURCES step_buffers.c USES mpi_abi)
