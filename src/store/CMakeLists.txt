pkg_check_modules(XXHASH REQUIRED IMPORTED_TARGET libxxhash)
belay_library(store USES belay_control belay_image PkgConfig::XXHASH)
