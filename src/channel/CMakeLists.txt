belay_library(channel USES belay_transport belay_base)
target_compile_options(belay_channel PRIVATE ${BELAY_HOT_PATH_OPTIONS})
belay_unit_tests(channel USES belay_channel)
if(BELAY_TESTS)
  target_compile_options(unit_channel PRIVATE -O1) # it runs many thousands of simulated jobs
endif()
