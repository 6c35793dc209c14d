belay_library(debug USES belay_control belay_base)
target_compile_options(belay_debug PRIVATE -O1) # off every message's path, and much quicker to compile
set_target_properties(belay_debug PROPERTIES UNITY_BUILD ON) # its headers take longer than its sources

belay_unit_tests(debug USES belay_debug)

add_library(belay_mpir STATIC mpir_symbols.c)
target_compile_options(belay_mpir PRIVATE -g2)
target_link_options(belay_mpir INTERFACE "LINKER:--export-dynamic-symbol=MPIR_*")
target_link_libraries(belay_debug PUBLIC belay_mpir)

# The program's own call for a debugger.
add_library(belay_hold_call OBJECT api/fortran.c)
target_sources(belay-fortran PRIVATE $<TARGET_OBJECTS:belay_hold_call>)
configure_file(api/belay.h "${BELAY_INCLUDE}/belay.h" COPYONLY)
install(FILES api/belay.h DESTINATION include)

configure_file(gdb/belay_gdb.py "${BELAY_SHARE}/belay_gdb.py" COPYONLY)
install(FILES gdb/belay_gdb.py DESTINATION share/belay)

add_subdirectory(plugin)
