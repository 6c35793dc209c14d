belay_test_program(two_halves SOURCES two_halves.c USES mpi_abi)

# A program that needs a library in a folder of its own, which a test can take from one host.
add_library(cluster_private SHARED EXCLUDE_FROM_ALL private_library.c)
set_target_properties(cluster_private PROPERTIES LIBRARY_OUTPUT_DIRECTORY "${BELAY_TEST_BIN}/private")
belay_test_program(needs_private SOURCES needs_private.c USES cluster_private)

belay_test_program(simulate_scale SOURCES simulate_scale.cpp USES belay_protocol)
belay_test_program(slurm_time_left SOURCES slurm_time_left.cpp USES belay_launch)
