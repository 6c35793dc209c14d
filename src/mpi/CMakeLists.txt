# Three translation units in a release build. They call each other freely; the first holds the message path.
belay_library(mpi FOLDERS core p2p comm coll USES belay_mpi_headers belay_channel)
belay_library(mpi_data FOLDERS datatype op io USES belay_mpi_headers belay_base)
belay_library(mpi_objects FOLDERS attr env error info rma tool topo USES belay_mpi_headers belay_base)
target_compile_options(belay_mpi PRIVATE ${BELAY_HOT_PATH_OPTIONS})

file(GLOB area_lists CONFIGURE_DEPENDS */CMakeLists.txt)
foreach(area IN LISTS area_lists)
  get_filename_component(folder "${area}" DIRECTORY)
  add_subdirectory("${folder}")
endforeach()
