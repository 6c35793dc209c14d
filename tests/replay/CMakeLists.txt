belay_test_program(master SOURCES master.cpp USES mpi_abi)
belay_test_program(ledger SOURCES ledger.cpp USES mpi_abi)
belay_test_program(flood SOURCES flood.cpp USES mpi_abi)
