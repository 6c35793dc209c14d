belay_library(base)
target_compile_definitions(belay_base PRIVATE BELAY_VERSION="${PROJECT_VERSION}")
