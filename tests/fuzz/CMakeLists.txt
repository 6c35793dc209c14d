# Only the preset asan builds the fuzzers. In any other tree they are there for the linter.
set(src "${PROJECT_SOURCE_DIR}/src")
file(GLOB own CONFIGURE_DEPENDS *.cpp)
set(parsers belay_control belay_image belay_launch belay_pmi belay_proc belay_protocol belay_store belay_undo)
add_executable(fuzz EXCLUDE_FROM_ALL ${own})
target_include_directories(fuzz PRIVATE "${PROJECT_SOURCE_DIR}/tests")
set_target_properties(fuzz PROPERTIES RUNTIME_OUTPUT_DIRECTORY "${BELAY_TEST_BIN}")
if(NOT BELAY_SANITIZE MATCHES address)
  return()
endif()

# The parsers that are part of a program, or of a library too large to build for them.
belay_library(fuzzed_parts SOURCES "${src}/cli/mpiexec/line.cpp" "${src}/cli/mpiexec/options.cpp" "${src}/cli/values.cpp"
              "${src}/mpi/datatype/block_copy.cpp" "${src}/mpi/datatype/pattern.cpp" "${src}/mpi/datatype/traversal.cpp"
              USES ${parsers})
target_link_libraries(fuzz PRIVATE belay_fuzzed_parts)
target_link_options(fuzz PRIVATE -fsanitize=fuzzer -Wl,--gc-sections)
foreach(part IN LISTS parsers ITEMS belay_fuzzed_parts fuzz)
  target_compile_options(${part} PRIVATE $<$<COMPILE_LANGUAGE:CXX>:-fsanitize=fuzzer-no-link>)
endforeach()
