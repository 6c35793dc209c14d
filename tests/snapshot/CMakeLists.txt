add_library(snapshot_driver MODULE EXCLUDE_FROM_ALL driver.cpp)
target_compile_options(snapshot_driver PRIVATE -O0)
target_link_libraries(snapshot_driver PRIVATE "$<LINK_LIBRARY:WHOLE_ARCHIVE,belay_snapshot,belay_heap_operators>")
target_link_options(snapshot_driver PRIVATE -static-libstdc++ -static-libgcc -Wl,--exclude-libs,libstdc++.a:libgcc_eh.a
                    -Wl,-z,now,--gc-sections "-Wl,--version-script=${CMAKE_CURRENT_SOURCE_DIR}/driver.map")
set_target_properties(snapshot_driver PROPERTIES LIBRARY_OUTPUT_DIRECTORY "${BELAY_TEST_BIN}")
add_dependencies(tests snapshot_driver belay-restore belay-criu)

file(GLOB cases CONFIGURE_DEPENDS cases/*.c)
belay_test_program(snapshot_cases SOURCES ${cases} USES m)
target_compile_definitions(snapshot_cases PRIVATE _GNU_SOURCE)
target_link_options(snapshot_cases PRIVATE -no-pie)

belay_test_program(snapshot_busy SOURCES busy.cpp)
target_compile_options(snapshot_busy PRIVATE -fopenmp)
target_link_options(snapshot_busy PRIVATE -fopenmp)
belay_test_program(snapshot_without_prctl SOURCES without_prctl.c)
