belay_library(base)
target_compile_definitions(belay_base PRIVATE BELAY_VERSION="${PROJECT_VERSION}")
set_source_files_properties(hash_wide.cpp PROPERTIES COMPILE_OPTIONS "${BELAY_WIDE_VECTOR_OPTIONS}")
