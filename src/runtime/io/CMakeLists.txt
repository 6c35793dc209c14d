pkg_check_modules(LIBUV REQUIRED IMPORTED_TARGET libuv)
belay_library(loop SOURCES link.cpp loop.cpp USES belay_control PkgConfig::LIBUV)
belay_library(runtime_io SOURCES children.cpp USES belay_loop belay_protocol)
