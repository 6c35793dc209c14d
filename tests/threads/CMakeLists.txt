# What threads or processes share, driven by real threads so that ThreadSanitizer sees it. The heap has its own such test.
belay_unit_tests(threads FOLDERS . SOURCES "${PROJECT_SOURCE_DIR}/src/mpi/core/gate.cpp" USES belay_transport belay_loop)
