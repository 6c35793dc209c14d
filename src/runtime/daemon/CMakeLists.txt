pkg_check_modules(HWLOC REQUIRED IMPORTED_TARGET hwloc)
belay_library(daemon USES belay_runtime_io belay_store belay_pmi belay_abi_environment PkgConfig::HWLOC)
