# Manual pages and shell completion. The lists of options come from the commands' own help, so they cannot go stale.

set(pages "${PROJECT_BINARY_DIR}/share/man/man1")
add_custom_command(
  OUTPUT "${pages}/belay.1" "${pages}/mpiexec.1"
  COMMAND "${CMAKE_COMMAND}" "-DBIN=${BELAY_BIN}" "-DPAGES=${pages}" "-DVERSION=${PROJECT_VERSION}" -P
          "${CMAKE_CURRENT_SOURCE_DIR}/FillPages.cmake"
  DEPENDS belay FillPages.cmake belay.1.in mpiexec.1.in mpicc.1.in
  COMMENT "Writing the manual pages")
add_custom_target(manual_pages ALL DEPENDS "${pages}/belay.1" "${pages}/mpiexec.1")

install(DIRECTORY "${pages}" DESTINATION share/man)
foreach(name belay mpiexec mpirun)
  install(FILES completion.bash DESTINATION share/bash-completion/completions RENAME ${name})
endforeach()
