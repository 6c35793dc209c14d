# Runs in cpack, after the files are staged. These are the names that no MPI library has.
foreach(path bin/belay share/man/man1/belay.1 share/bash-completion/completions/belay)
  get_filename_component(folder "${CPACK_TEMPORARY_DIRECTORY}/usr/${path}" DIRECTORY)
  file(MAKE_DIRECTORY "${folder}")
  file(CREATE_LINK "/opt/belay/${path}" "${CPACK_TEMPORARY_DIRECTORY}/usr/${path}" SYMBOLIC)
endforeach()
