belay_library(protocol USES belay_control belay_launch)
