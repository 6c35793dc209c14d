belay_test_program(scribe SOURCES scribe.c USES mpi_abi)
belay_test_program(bypass SOURCES bypass.c USES mpi_abi)
belay_test_program(tally SOURCES tally.c)
target_link_options(tally PRIVATE -static)

# Compilers set a call up in other ways when they do not optimise.
belay_test_program(own_calls SOURCES own_calls.c)
foreach(level O0 O2)
  add_library(own_calls_${level} MODULE EXCLUDE_FROM_ALL own_calls.c)
  target_compile_options(own_calls_${level} PRIVATE -${level} -fvisibility=default)
  target_include_directories(own_calls_${level} PRIVATE "${PROJECT_SOURCE_DIR}/tests")
  set_target_properties(own_calls_${level} PROPERTIES LIBRARY_OUTPUT_DIRECTORY "${BELAY_TEST_BIN}")
  add_dependencies(own_calls own_calls_${level})
endforeach()
