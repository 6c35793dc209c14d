# Compiler settings, the layout of the build tree, and the libraries that several parts use.

if(CMAKE_CXX_COMPILER_ID STREQUAL "GNU" AND CMAKE_CXX_COMPILER_VERSION VERSION_LESS 12)
  message(FATAL_ERROR "Belay needs GCC 12 or Clang 14, or later; name one with CC and CXX.")
endif()

set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_C_VISIBILITY_PRESET hidden)
set(CMAKE_CXX_VISIBILITY_PRESET hidden)
set(CMAKE_VISIBILITY_INLINES_HIDDEN ON)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
set(CMAKE_UNITY_BUILD_BATCH_SIZE 0)
if(NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE Release CACHE STRING "Build type" FORCE)
endif()
# Line tables cost little and give users' debuggers and profilers whole backtraces.
set(CMAKE_C_FLAGS_RELEASE "-O2 -g1")
set(CMAKE_CXX_FLAGS_RELEASE "-O2 -g1")
add_compile_options("$<$<COMPILE_LANGUAGE:C,CXX>:-Wall;-Wextra;-Wno-missing-field-initializers>")
if(BELAY_WERROR)
  add_compile_options("$<$<COMPILE_LANGUAGE:C,CXX>:-Werror>")
endif()
if(CMAKE_CXX_COMPILER_ID STREQUAL "GNU")
  # GCC 12 reports overlaps that do not exist in std::string's operator+ (its bug 105329).
  add_compile_options("$<$<COMPILE_LANGUAGE:CXX>:-Wno-restrict>")
endif()

find_program(CCACHE ccache)
if(CCACHE)
  set(CMAKE_C_COMPILER_LAUNCHER "${CCACHE}")
  set(CMAKE_CXX_COMPILER_LAUNCHER "${CCACHE}")
endif()

if(NOT EXISTS "${PROJECT_SOURCE_DIR}/src/arch/${CMAKE_SYSTEM_PROCESSOR}")
  message(FATAL_ERROR "Belay has no port to ${CMAKE_SYSTEM_PROCESSOR}; a port is one folder under src/arch.")
endif()

# The build tree is laid out as an installed prefix, so programs find their files in one way: relative to themselves.
set(BELAY_BIN "${PROJECT_BINARY_DIR}/bin")
set(BELAY_LIB "${PROJECT_BINARY_DIR}/lib")
set(BELAY_LIBEXEC "${PROJECT_BINARY_DIR}/libexec/belay")
set(BELAY_INCLUDE "${PROJECT_BINARY_DIR}/include")
set(BELAY_SHARE "${PROJECT_BINARY_DIR}/share/belay")
set(BELAY_GENERATED "${PROJECT_BINARY_DIR}/generated")
set(BELAY_TEST_BIN "${PROJECT_BINARY_DIR}/test-bin")
set(CMAKE_BUILD_RPATH_USE_ORIGIN ON)

include("${PROJECT_SOURCE_DIR}/src/arch/${CMAKE_SYSTEM_PROCESSOR}/flags.cmake")

# <arch/NAME.h> is src/arch/CPU/NAME.h.
file(MAKE_DIRECTORY "${BELAY_GENERATED}" "${BELAY_INCLUDE}")
file(CREATE_LINK "${PROJECT_SOURCE_DIR}/src/arch/${CMAKE_SYSTEM_PROCESSOR}" "${BELAY_GENERATED}/arch" SYMBOLIC)
include_directories("${PROJECT_SOURCE_DIR}/src" "${BELAY_GENERATED}")

# Libraries that are only headers to us. Here they are found in CMAKE_PREFIX_PATH too, or missed by name.
foreach(header CLI/App.hpp fmt/core.h msgpack/pack.hpp nlohmann/json.hpp elfutils/libdwfl.h xxhash.h lz4.h zstd.h)
  string(MAKE_C_IDENTIFIER "FOLDER_OF_${header}" folder)
  find_path(${folder} ${header} REQUIRED)
  include_directories(SYSTEM "${${folder}}")
endforeach()

find_package(PkgConfig REQUIRED)
find_package(Python3 3.9 REQUIRED COMPONENTS Interpreter)
if(BELAY_TESTS)
  find_package(GTest REQUIRED)
  find_library(RAPIDCHECK rapidcheck REQUIRED)
endif()
