cmake_minimum_required(VERSION 3.25)
project(Belay VERSION 0.1.0 DESCRIPTION "A fault-tolerant MPI runtime" LANGUAGES C CXX ASM)

option(BELAY_TESTS "Build the tests" ON)
option(BELAY_WERROR "Treat warnings as errors" OFF)

include(cmake/Settings.cmake)
include(cmake/Targets.cmake)
include(cmake/Sanitizers.cmake)

# Each folder with a CMakeLists.txt is one part; docs/architecture.md says which may use which.
file(GLOB parts CONFIGURE_DEPENDS src/*/CMakeLists.txt bench/CMakeLists.txt examples/CMakeLists.txt
     packaging/CMakeLists.txt)
if(BELAY_TESTS)
  file(GLOB test_parts CONFIGURE_DEPENDS tests/*/CMakeLists.txt)
endif()
foreach(part IN LISTS parts test_parts)
  get_filename_component(folder "${part}" DIRECTORY)
  add_subdirectory("${folder}")
endforeach()
