# cpack reads this once for each format. The Debian package lives in /opt/belay, since the names mpicc and mpiexec in
# /usr/bin belong to the system's MPI libraries. Only the belay command is linked there.
if(CPACK_GENERATOR STREQUAL "DEB")
  set(CPACK_PACKAGING_INSTALL_PREFIX /opt/belay)
  set(CPACK_PRE_BUILD_SCRIPTS "${CMAKE_CURRENT_LIST_DIR}/LinkCommand.cmake")
endif()
