# --- What the API table generates

set(gen "${BELAY_GENERATED}/abi")
set(outputs "${BELAY_INCLUDE}/mpi.h" "${BELAY_GENERATED}/mpi/api.h" "${gen}/entries.h" "${gen}/families.h"
            "${BELAY_INCLUDE}/mpif.h" "${gen}/modules.f90" "${gen}/openmpi_cxx.cpp")
foreach(stem entries standard mpich openmpi fortran)
  list(APPEND outputs "${gen}/${stem}_hot.cpp" "${gen}/${stem}_cold.cpp")
  set_source_files_properties("${gen}/${stem}_cold.cpp" PROPERTIES COMPILE_OPTIONS "-Og;-g0;-Wno-unused-parameter")
endforeach()
# A dialect's source includes the hot bindings that translate.
foreach(abi standard mpich openmpi)
  set(${abi}_dialect "${gen}/${abi}_dialect.cpp" "${gen}/${abi}_procedures.cpp")
  list(APPEND outputs ${${abi}_dialect})
endforeach()
foreach(hot entries_hot standard_hot standard_dialect mpich_dialect openmpi_dialect)
  set_source_files_properties("${gen}/${hot}.cpp" PROPERTIES COMPILE_OPTIONS
                              "-DBELAY_HOT;-fno-plt;-fno-semantic-interposition")
endforeach()

file(GLOB generator_inputs CONFIGURE_DEPENDS generator/*.py table/*)
add_custom_command(
  OUTPUT ${outputs}
  COMMAND Python3::Interpreter -B "${CMAKE_CURRENT_SOURCE_DIR}/generator/generate.py" "${BELAY_INCLUDE}"
          "${BELAY_GENERATED}"
  DEPENDS ${generator_inputs}
  COMMENT "Generating the MPI bindings")
add_custom_target(belay_generate_bindings DEPENDS ${outputs})
add_dependencies(generated belay_generate_bindings)

add_library(belay_mpi_headers INTERFACE)
target_include_directories(belay_mpi_headers INTERFACE "${BELAY_INCLUDE}")
add_dependencies(belay_mpi_headers belay_generate_bindings)
install(FILES "${BELAY_INCLUDE}/mpi.h" "${BELAY_INCLUDE}/mpif.h" DESTINATION include)

# --- Parts of libbelay and of the runtime

belay_library(entries FOLDERS entries SOURCES "${gen}/entries_hot.cpp" "${gen}/entries_cold.cpp"
              USES belay_mpi_headers belay_base)
belay_library(abi_environment SOURCES environment.cpp USES belay_base)
belay_unit_tests(abi USES belay_abi_environment)

# --- The libraries that programs load. They live in the application's world, so they use no C++ runtime.

set(no_runtime -fno-exceptions -fno-rtti)

function(belay_binding_library name)
  belay_parse_target(. ${ARGN})
  add_library(${name} SHARED ${ARG_SOURCES})
  target_compile_options(${name} PRIVATE "$<$<COMPILE_LANGUAGE:CXX>:${no_runtime}>")
  target_link_libraries(${name} PUBLIC belay_mpi_headers PRIVATE belay_rank ${ARG_USES})
  # The core keeps pointers to the invokers, so dlclose must leave the library in place.
  target_link_options(${name} PRIVATE -Wl,--as-needed -Wl,-z,nodelete)
  # The loader takes $ORIGIN from the path that it opened, which may be a link in lib/belay.
  set_target_properties(${name} PROPERTIES LIBRARY_OUTPUT_DIRECTORY "${BELAY_LIB}" INSTALL_RPATH "$ORIGIN;$ORIGIN/.."
                                           BUILD_WITH_INSTALL_RPATH ON)
  install(TARGETS ${name} LIBRARY DESTINATION lib)
endfunction()

# What all dialects share is compiled once.
add_library(belay_binding OBJECT binding/adapters.cpp binding/arguments.cpp binding/dialect.cpp
                                 fortran/arguments.cpp fortran/callbacks.cpp fortran/sections.cpp
                                 "${gen}/fortran_cold.cpp")
add_library(belay_skin OBJECT skin/skin.cpp)
add_library(belay_symbol_check OBJECT loader/missing_symbols.cpp)
foreach(part belay_binding belay_skin belay_symbol_check)
  target_compile_options(${part} PRIVATE ${no_runtime})
  target_link_libraries(${part} PUBLIC belay_mpi_headers)
endforeach()

belay_binding_library(mpi_abi SOURCES "${gen}/standard_hot.cpp" "${gen}/standard_cold.cpp" USES belay_symbol_check)
set_target_properties(mpi_abi PROPERTIES SOVERSION 1)

# Belay's own Fortran library. Its modules need gfortran; mpif.h does not.
belay_binding_library(belay-fortran SOURCES standard/fortran_symbols.cpp ${standard_dialect} USES belay_binding)
set_target_properties(belay-fortran PROPERTIES SOVERSION 1)
find_program(BELAY_FORTRAN gfortran)
if(BELAY_FORTRAN)
  set(modules "${BELAY_INCLUDE}/belay_mpi_base.mod" "${BELAY_INCLUDE}/mpi.mod" "${BELAY_INCLUDE}/mpi_f08.mod")
  add_custom_command(
    OUTPUT "${gen}/modules.o"
    BYPRODUCTS ${modules}
    COMMAND "${BELAY_FORTRAN}" -c -O2 -fPIC -ffree-line-length-none "-J${BELAY_INCLUDE}" "${gen}/modules.f90"
            -o "${gen}/modules.o"
    DEPENDS "${gen}/modules.f90"
    COMMENT "Compiling the Fortran modules"
    VERBATIM)
  target_sources(belay-fortran PRIVATE "${gen}/modules.o")
  install(FILES ${modules} DESTINATION include)
else()
  message(STATUS "No gfortran: Fortran programs can use mpif.h, but not the modules mpi and mpi_f08")
endif()

# --- Stand-ins for other MPI libraries. The finder knows them by the links under lib/belay.

file(REMOVE_RECURSE "${BELAY_LIB}/belay")
function(belay_answers_for target folder)
  file(MAKE_DIRECTORY "${BELAY_LIB}/${folder}")
  file(RELATIVE_PATH library "${BELAY_LIB}/${folder}" "${BELAY_LIB}/lib${target}.so")
  foreach(soname IN LISTS ARGN)
    file(CREATE_LINK "${library}" "${BELAY_LIB}/${folder}/lib${soname}" SYMBOLIC)
    install(FILES "${BELAY_LIB}/${folder}/lib${soname}" DESTINATION "lib/${folder}")
  endforeach()
  add_dependencies(${target} belay-finder)
endfunction()

foreach(abi mpich openmpi)
  belay_binding_library(belay-${abi} FOLDERS ${abi} SOURCES "${gen}/${abi}_cold.cpp" ${${abi}_dialect}
                        USES belay_binding belay_skin belay_symbol_check)
endforeach()
belay_binding_library(belay-openmpi-cxx FOLDERS openmpi/cxx SOURCES "${gen}/openmpi_cxx.cpp" USES belay-openmpi)

belay_answers_for(mpi_abi belay mpi_abi.so.1)
belay_answers_for(belay-mpich belay mpi.so.12 mpifort.so.12 mpich.so.12 mpichfort.so.12)
foreach(cray gnu gnu_91 gnu_103 gnu_123)
  belay_answers_for(belay-mpich belay mpi_${cray}.so.12 mpifort_${cray}.so.12)
endforeach()
belay_answers_for(belay-mpich belay/fallback mpicxx.so.12 mpichcxx.so.12)
belay_answers_for(belay-openmpi belay mpi.so.40 mpi_mpifh.so.40 mpi_usempi_ignore_tkr.so.40 mpi_usempif08.so.40
                  open-pal.so.40 open-pal.so.80 open-rte.so.40)
belay_answers_for(belay-openmpi-cxx belay mpi_cxx.so.40)

# The finder runs inside the dynamic loader, where there is no libc.
add_library(belay-finder MODULE loader/finder.cpp)
target_compile_options(belay-finder PRIVATE ${no_runtime} -fno-stack-protector -fno-builtin)
target_link_options(belay-finder PRIVATE -nostdlib -Wl,--as-needed -Wl,-z,defs -Wl,-z,noseparate-code -Wl,-z,norelro)
set_target_properties(belay-finder PROPERTIES LIBRARY_OUTPUT_DIRECTORY "${BELAY_LIB}")
install(TARGETS belay-finder LIBRARY DESTINATION lib)

# --- Compiler wrappers: one program, which tells the language by the name that it was called by

belay_program(mpicc FOLDERS wrapper DESTINATION bin USES belay_base)
add_dependencies(mpicc mpi_abi belay-fortran)
# Meson tries every name that it knows, and would take another library's wrapper for one that is missing here.
foreach(name mpicxx mpic++ mpiCC mpifort mpif90 mpif77)
  file(MAKE_DIRECTORY "${BELAY_BIN}")
  file(CREATE_LINK mpicc "${BELAY_BIN}/${name}" SYMBOLIC)
  install(FILES "${BELAY_BIN}/${name}" DESTINATION bin)
endforeach()

# Everything that a program may load.
add_custom_target(bindings DEPENDS mpi_abi belay-fortran belay-mpich belay-openmpi belay-openmpi-cxx mpicc)
