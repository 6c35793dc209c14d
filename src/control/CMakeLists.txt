belay_library(control USES belay_base)
