belay_test_program(runtime_job USES mpi_abi)
