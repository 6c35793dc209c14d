# Each folder here is one GoogleTest program that runs as an MPI job; test_suites.py runs them all.
file(GLOB entries CONFIGURE_DEPENDS LIST_DIRECTORIES true RELATIVE "${CMAKE_CURRENT_SOURCE_DIR}" *)
foreach(area IN LISTS entries)
  if(IS_DIRECTORY "${CMAKE_CURRENT_SOURCE_DIR}/${area}" AND area MATCHES "^[a-z]")
    belay_test_program(mpi_${area} FOLDERS ${area} USES mpi_suite ${RAPIDCHECK})
  endif()
endforeach()

add_library(mpi_suite STATIC EXCLUDE_FROM_ALL suite.cpp)
target_compile_options(mpi_suite PRIVATE -O0)
target_link_libraries(mpi_suite PUBLIC mpi_abi GTest::gtest)

set(core "${PROJECT_SOURCE_DIR}/src/mpi/core")
belay_test_program(handle_limit SOURCES handle_limit.cpp "${core}/object.cpp" "${core}/error.cpp"
                   USES belay_mpi_headers belay_base GTest::gtest_main)
