belay_library(transport FOLDERS . shm USES belay_base)
belay_unit_tests(transport USES belay_transport)
add_subdirectory(backend)
