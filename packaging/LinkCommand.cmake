# Runs in cpack, after the files are staged.
file(MAKE_DIRECTORY "${CPACK_TEMPORARY_DIRECTORY}/usr/bin")
file(CREATE_LINK /opt/belay/bin/belay "${CPACK_TEMPORARY_DIRECTORY}/usr/bin/belay" SYMBOLIC)
