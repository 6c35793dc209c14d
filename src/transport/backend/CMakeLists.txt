belay_library(backend USES belay_guest)
belay_unit_tests(backend USES belay_base)
