# libbelay: all of Belay that lives in a rank. It needs only libc, and exports only what exports.map lets through.
file(GLOB sources CONFIGURE_DEPENDS *.cpp)

file(GLOB_RECURSE spoken CONFIGURE_DEPENDS ../channel/* ../mpi/* ../transport/*)
list(FILTER spoken INCLUDE REGEX "\\.(h|cpp)$")
set(fingerprint "${CMAKE_CURRENT_BINARY_DIR}/fingerprint")
file(GENERATE OUTPUT "${fingerprint}.list" CONTENT "${spoken}")
add_custom_command(
  OUTPUT "${fingerprint}.cpp"
  COMMAND "${CMAKE_COMMAND}" "-DLIST=${fingerprint}.list" "-DOUTPUT=${fingerprint}.cpp"
          -P "${CMAKE_CURRENT_SOURCE_DIR}/fingerprint.cmake"
  DEPENDS ${spoken} fingerprint.cmake
  VERBATIM)
set_source_files_properties("${fingerprint}.cpp" PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)
add_custom_target(belay_generate_fingerprint DEPENDS "${fingerprint}.cpp")
add_dependencies(generated belay_generate_fingerprint)

add_library(belay_rank SHARED ${sources} "${fingerprint}.cpp")
add_dependencies(belay_rank belay_generate_fingerprint)
set(whole belay_entries belay_mpi belay_mpi_data belay_mpi_objects belay_heap_operators belay_snapshot belay_rollback)
target_link_libraries(belay_rank PRIVATE ${whole} belay_backend belay_guest belay_control belay_channel)
# Nothing in the library refers to its entry points and interposers.
list(TRANSFORM whole REPLACE ".+" "$<TARGET_FILE:\\0>")
list(JOIN whole "," whole)
target_link_options(belay_rank PRIVATE "LINKER:--whole-archive,${whole},--no-whole-archive")
# Code that runs under the guest's thread pointer cannot go through the lazy binder.
target_link_options(belay_rank PRIVATE -static-libstdc++ -static-libgcc -Wl,-z,now -Wl,-z,defs -Wl,-z,nodelete
                    -Wl,--gc-sections -Wl,--as-needed "-Wl,--version-script=${CMAKE_CURRENT_SOURCE_DIR}/exports.map"
                    -Wl,--exclude-libs=libstdc++.a:libgcc.a:libgcc_eh.a:libzstd.a:liblz4.a)
set_target_properties(belay_rank PROPERTIES OUTPUT_NAME belay SOVERSION 1 LIBRARY_OUTPUT_DIRECTORY "${BELAY_LIB}"
                                            LINK_DEPENDS "${CMAKE_CURRENT_SOURCE_DIR}/exports.map")
install(TARGETS belay_rank LIBRARY DESTINATION lib)
set_source_files_properties(layout.cpp PROPERTIES COMPILE_OPTIONS "-fno-access-control;-Wno-invalid-offsetof")
