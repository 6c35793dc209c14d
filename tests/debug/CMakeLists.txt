belay_test_program(troubled SOURCES troubled.c USES mpi_abi)
if(TARGET troubled)
  target_compile_options(troubled PRIVATE -g2)
endif()

pkg_check_modules(PMIX REQUIRED IMPORTED_TARGET pmix)
belay_test_program(pmix_tool SOURCES pmix_tool.c USES PkgConfig::PMIX)
