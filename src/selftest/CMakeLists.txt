belay_program(belay-selftest DESTINATION libexec/belay SOURCES selftest.c USES mpi_abi)
set_target_properties(belay-selftest PROPERTIES INSTALL_RPATH "$ORIGIN/../../lib")
