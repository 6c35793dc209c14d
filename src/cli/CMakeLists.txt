belay_program(belay FOLDERS . doctor mpiexec DESTINATION bin USES belay_coordinator belay_daemon)
# Every job starts this program twice, and loading the shared C++ runtime would take longer than all that it does.
target_link_options(belay PRIVATE -static-libstdc++ -static-libgcc)
add_dependencies(belay backend_helpers belay-pmix-tools)

foreach(name mpiexec mpirun)
  add_custom_command(TARGET belay POST_BUILD COMMAND "${CMAKE_COMMAND}" -E create_symlink belay "${BELAY_BIN}/${name}")
  install(FILES "${BELAY_BIN}/${name}" DESTINATION bin)
endforeach()
target_compile_options(belay PRIVATE -O1) # off every message's path, and much quicker to compile
