# What an installed Belay needs besides its programs, and the packages that cpack makes.

configure_file(belay.pc.in "${BELAY_LIB}/pkgconfig/belay.pc" @ONLY)
configure_file(belay-fortran.pc.in "${BELAY_LIB}/pkgconfig/belay-fortran.pc" @ONLY)
install(DIRECTORY "${BELAY_LIB}/pkgconfig" DESTINATION lib)
install(FILES modulefile DESTINATION share/modulefiles/belay RENAME "${PROJECT_VERSION}")
install(FILES ../LICENSE ../README.md ../CHANGELOG.md DESTINATION share/doc/belay)
install(DIRECTORY ../docs DESTINATION share/doc/belay PATTERN man EXCLUDE)
install(DIRECTORY ../examples DESTINATION share/doc/belay USE_SOURCE_PERMISSIONS REGEX "/(CMakeLists.txt|demo)$" EXCLUDE)
add_subdirectory(../docs/man man)

set(CPACK_GENERATOR DEB TGZ)
set(CPACK_PACKAGE_NAME belay)
set(CPACK_PACKAGE_VENDOR "The Belay project")
set(CPACK_PACKAGE_CONTACT "${CPACK_PACKAGE_VENDOR}")
set(CPACK_PACKAGE_FILE_NAME "belay-${PROJECT_VERSION}-${CMAKE_SYSTEM_PROCESSOR}")
set(CPACK_PACKAGE_DESCRIPTION "Runs MPI programs unmodified, checkpoints them at any instant,
and restarts them on other hosts or over another MPI library.")
set(CPACK_PROJECT_CONFIG_FILE "${CMAKE_CURRENT_SOURCE_DIR}/PerFormat.cmake")
set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
set(CPACK_DEBIAN_PACKAGE_SECTION science)
set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS ON)
set(CPACK_DEBIAN_PACKAGE_RECOMMENDS "libdw1 | libdw1t64") # `belay why` loads it, for source lines
set(CPACK_DEBIAN_PACKAGE_SUGGESTS "mpich | openmpi-bin, openssh-client, g++, gfortran, gdb")
include(CPack)
