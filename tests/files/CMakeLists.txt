belay_test_program(scribe SOURCES scribe.c USES mpi_abi)
belay_test_program(bypass SOURCES bypass.c USES mpi_abi)
belay_test_program(tally SOURCES tally.c)
target_link_options(tally PRIVATE -static)
