# The same as `mpicxx -O2 heat.cpp -o heat`.
add_executable(heat heat.cpp)
target_link_libraries(heat PRIVATE mpi_abi)
set_target_properties(heat PROPERTIES RUNTIME_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}/examples")
