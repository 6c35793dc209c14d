file(GLOB generator_inputs CONFIGURE_DEPENDS generator/*.py table/*)
set(outputs "${BELAY_INCLUDE}/mpi.h" "${BELAY_GENERATED}/mpi/api.h")
add_custom_command(
  OUTPUT ${outputs}
  COMMAND Python3::Interpreter -B "${CMAKE_CURRENT_SOURCE_DIR}/generator/generate.py" "${BELAY_INCLUDE}" "${BELAY_GENERATED}"
  DEPENDS ${generator_inputs}
  COMMENT "Generating the MPI bindings")
add_custom_target(belay_generate_bindings DEPENDS ${outputs})
add_dependencies(generated belay_generate_bindings)

add_library(belay_mpi_headers INTERFACE)
target_include_directories(belay_mpi_headers INTERFACE "${BELAY_INCLUDE}")
add_dependencies(belay_mpi_headers belay_generate_bindings)
install(FILES "${BELAY_INCLUDE}/mpi.h" DESTINATION include)
