belay_test_program(random_program FOLDERS program USES mpi_abi)
if(BELAY_TESTS)
  # It makes and checks every byte that it sends.
  target_compile_options(random_program PRIVATE -O1)
endif()
