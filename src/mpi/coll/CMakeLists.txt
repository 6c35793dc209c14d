# The algorithms know nothing of the rest of the library, so that the unit tests can run them for many ranks at once.
belay_library(mpi_algorithms FOLDERS algorithm)
target_link_libraries(belay_mpi PUBLIC belay_mpi_algorithms)
belay_unit_tests(collectives FOLDERS algorithm/test USES belay_mpi_algorithms)
