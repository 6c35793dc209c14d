belay_library(backend USES belay_guest)
