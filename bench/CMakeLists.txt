# run.py builds the programs itself, with each library's compiler wrapper. The tests and the linter see them here.
belay_test_program(bench_micro FOLDERS programs/micro USES mpi_abi)
belay_test_program(bench_hello SOURCES programs/hello.cpp USES mpi_abi)
belay_test_program(bench_state SOURCES programs/state.cpp USES mpi_abi)
