pkg_check_modules(LAUNCH_LIBRARIES REQUIRED IMPORTED_TARGET libuv libsodium)
belay_library(launch USES belay_base belay_control PkgConfig::LAUNCH_LIBRARIES)
belay_unit_tests(launch USES belay_launch)
