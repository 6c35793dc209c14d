belay_library(channel USES belay_transport belay_base)
