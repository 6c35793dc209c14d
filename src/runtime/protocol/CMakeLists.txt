belay_library(protocol USES belay_control belay_launch)
target_compile_options(belay_protocol PRIVATE -O1) # off every message's path, and much quicker to compile
set_target_properties(belay_protocol PROPERTIES UNITY_BUILD ON) # its headers take longer than its sources
