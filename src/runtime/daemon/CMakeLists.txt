pkg_check_modules(HWLOC REQUIRED IMPORTED_TARGET hwloc)
belay_library(daemon USES belay_debug belay_runtime_io belay_store belay_pmi belay_undo belay_abi_environment PkgConfig::HWLOC)
target_compile_options(belay_daemon PRIVATE -O1) # off every message's path, and much quicker to compile
set_target_properties(belay_daemon PROPERTIES UNITY_BUILD ON) # its headers take longer than its sources
