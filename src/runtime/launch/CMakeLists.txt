# Starting a job's daemons. Each folder uses only those above it:
#   system   text, CPUs and child processes
#   net      authenticated TCP between hosts, and their fences
#   hosts    hostfiles, Slurm allocations, placement, the tree, and the checks of a host
#   .        the starter, and the meeting of `belay launch` processes
pkg_check_modules(SODIUM REQUIRED IMPORTED_TARGET libsodium)
belay_library(launch FOLDERS system net hosts . USES belay_base belay_control belay_loop PkgConfig::SODIUM)
belay_unit_tests(launch USES belay_launch)
