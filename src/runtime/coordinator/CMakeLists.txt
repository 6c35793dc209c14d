belay_library(coordinator USES belay_debug belay_pmi belay_runtime_io belay_store belay_undo)
target_compile_options(belay_coordinator PRIVATE -O1) # off every message's path, and much quicker to compile
set_target_properties(belay_coordinator PROPERTIES UNITY_BUILD ON) # its headers take longer than its sources
