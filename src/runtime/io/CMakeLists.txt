pkg_check_modules(LIBUV REQUIRED IMPORTED_TARGET libuv)
belay_library(loop SOURCES loop.cpp USES belay_base PkgConfig::LIBUV)
belay_library(runtime_io SOURCES link.cpp children.cpp USES belay_loop belay_protocol)
