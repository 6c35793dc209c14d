belay_library(pmi USES belay_base belay_control)
target_compile_definitions(belay_pmi PRIVATE BELAY_MULTIARCH="${CMAKE_LIBRARY_ARCHITECTURE}")
# GCC takes the sources of a unity build for headers.
target_compile_options(belay_pmi PRIVATE $<$<CXX_COMPILER_ID:GNU>:-Wno-subobject-linkage>)

pkg_check_modules(PMIX REQUIRED IMPORTED_TARGET pmix)
belay_program(belay-pmix FOLDERS pmix gate DESTINATION libexec/belay USES belay_control PkgConfig::PMIX)
belay_program(belay-pmix-tools FOLDERS tools gate DESTINATION libexec/belay USES belay_control PkgConfig::PMIX)
belay_program(belay-sweep FOLDERS sweep DESTINATION libexec/belay USES belay_pmi)

# What a World starts at run time.
add_custom_target(backend_helpers DEPENDS belay-guest belay-pmix belay-sweep)

belay_unit_tests(pmi USES belay_pmi)
