belay_test_program(troubled SOURCES troubled.c USES mpi_abi)
if(TARGET troubled)
  target_compile_options(troubled PRIVATE -g2)
endif()
