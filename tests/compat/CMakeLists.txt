belay_unit_tests(compat SOURCES messages_test.cpp USES belay_control)
belay_test_program(chronicle SOURCES chronicle.cpp USES mpi_abi)

# Another build of Belay, for the price of a few links: the same objects in another order and behind some padding, with
# another version and fingerprint. Laid over an installed prefix, test-bin/other makes it that build.
foreach(target belay_rank belay belay-restore belay-guest)
  if(target STREQUAL belay_rank)
    add_library(other_${target} MODULE EXCLUDE_FROM_ALL other_build.cpp)
    target_link_options(other_${target} PRIVATE "LINKER:-soname,$<TARGET_SONAME_FILE_NAME:${target}>")
    set_target_properties(other_${target} PROPERTIES PREFIX "" SUFFIX "")
  else()
    add_executable(other_${target} EXCLUDE_FROM_ALL other_build.cpp)
  endif()
  target_link_libraries(other_${target} PRIVATE "$<TARGET_OBJECTS:${target}>"
                                                "$<TARGET_PROPERTY:${target},LINK_LIBRARIES>")
  target_link_options(other_${target} PRIVATE "$<TARGET_PROPERTY:${target},LINK_OPTIONS>"
                      -Wl,--sort-section=name,--allow-multiple-definition,--strip-debug)
  set_target_properties(other_${target} PROPERTIES OUTPUT_NAME "$<TARGET_FILE_NAME:${target}>"
                        LIBRARY_OUTPUT_DIRECTORY "${BELAY_TEST_BIN}/other"
                        RUNTIME_OUTPUT_DIRECTORY "${BELAY_TEST_BIN}/other")
  add_dependencies(other_${target} ${target})
  add_dependencies(tests other_${target})
endforeach()
