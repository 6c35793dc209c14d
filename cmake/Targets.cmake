# The kinds of target. Each takes FOLDERS (default: the current one), whose *.cpp and *.S are its sources, or SOURCES,
# and USES, the libraries that it links.

macro(belay_parse_target default_folder)
  cmake_parse_arguments(ARG "" "DESTINATION" "FOLDERS;SOURCES;USES" ${ARGN})
  if(NOT ARG_FOLDERS AND NOT ARG_SOURCES)
    set(ARG_FOLDERS "${default_folder}")
  endif()
  foreach(folder IN LISTS ARG_FOLDERS)
    file(GLOB found CONFIGURE_DEPENDS "${folder}/*.cpp" "${folder}/*.S")
    list(APPEND ARG_SOURCES ${found})
  endforeach()
endmacro()

# A part of the product, as the static library belay_NAME.
function(belay_library name)
  belay_parse_target(. ${ARGN})
  add_library(belay_${name} STATIC ${ARG_SOURCES})
  target_compile_options(belay_${name} PRIVATE -ffunction-sections -fdata-sections)
  target_link_libraries(belay_${name} PUBLIC ${ARG_USES})
endfunction()

# An installed program. DESTINATION is bin or libexec/belay.
function(belay_program name)
  belay_parse_target(. ${ARGN})
  add_executable(${name} ${ARG_SOURCES})
  target_link_libraries(${name} PRIVATE ${ARG_USES})
  target_link_options(${name} PRIVATE -Wl,--gc-sections -Wl,--as-needed)
  set_target_properties(${name} PROPERTIES RUNTIME_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}/${ARG_DESTINATION}")
  install(TARGETS ${name} RUNTIME DESTINATION "${ARG_DESTINATION}")
endfunction()

# A program that the tests run, as test-bin/NAME. `make` leaves it out; the target `tests` has them all.
add_custom_target(tests)
function(belay_test_program name)
  if(NOT BELAY_TESTS)
    return()
  endif()
  belay_parse_target(. ${ARGN})
  add_executable(${name} EXCLUDE_FROM_ALL ${ARG_SOURCES})
  target_compile_options(${name} PRIVATE -O0)
  target_include_directories(${name} PRIVATE "${PROJECT_SOURCE_DIR}/tests")
  target_link_libraries(${name} PRIVATE ${ARG_USES})
  set_target_properties(${name} PROPERTIES RUNTIME_OUTPUT_DIRECTORY "${BELAY_TEST_BIN}")
  add_dependencies(tests ${name})
endfunction()

# GoogleTest cases beside a part (default folder: test), as test-bin/unit_NAME. tests/test_units.py runs them.
add_custom_target(units)
function(belay_unit_tests name)
  belay_parse_target(test ${ARGN})
  belay_test_program(unit_${name} SOURCES ${ARG_SOURCES} USES ${ARG_USES} GTest::gtest_main ${RAPIDCHECK})
  if(BELAY_TESTS)
    add_dependencies(units unit_${name})
  endif()
endfunction()

# Every generated header and source hangs from this target, so that the linter can make them without a build.
add_custom_target(generated)
