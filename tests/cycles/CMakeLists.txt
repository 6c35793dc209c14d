belay_test_program(busy SOURCES busy.cpp USES mpi_abi)
belay_test_program(stuck SOURCES stuck.cpp USES mpi_abi)
belay_test_program(midway SOURCES midway.cpp USES mpi_abi)
