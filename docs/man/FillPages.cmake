# Fills in the manual pages from the help of the programs in BIN, and writes them to PAGES.

# Sets `result` to what the command prints, as preformatted roff.
function(help_as_roff result)
  execute_process(COMMAND ${ARGN} --help OUTPUT_VARIABLE text OUTPUT_STRIP_TRAILING_WHITESPACE
                  COMMAND_ERROR_IS_FATAL ANY)
  string(REPLACE "\\" "\\e" text "${text}")
  string(REPLACE "-" "\\-" text "${text}")
  string(REGEX REPLACE "\n\n+" "\n\n" text "${text}")
  string(REPLACE "\n" "\n\\&" text "${text}")
  set(${result} ".nf\n\\&${text}\n.fi" PARENT_SCOPE)
endfunction()

execute_process(COMMAND "${BIN}/belay" --help OUTPUT_VARIABLE summary COMMAND_ERROR_IS_FATAL ANY)
string(REGEX MATCHALL "\n  [a-z]+" names "${summary}")
foreach(name IN LISTS names)
  string(STRIP "${name}" name)
  help_as_roff(help "${BIN}/belay" ${name})
  string(APPEND COMMANDS ".SS belay ${name}\n${help}\n")
endforeach()
string(STRIP "${COMMANDS}" COMMANDS)
help_as_roff(MPIEXEC_OPTIONS "${BIN}/mpiexec")

foreach(page belay mpiexec mpicc)
  configure_file("${CMAKE_CURRENT_LIST_DIR}/${page}.1.in" "${PAGES}/${page}.1" @ONLY)
  file(TOUCH "${PAGES}/${page}.1")
endforeach()
file(WRITE "${PAGES}/mpirun.1" ".so man1/mpiexec.1\n")
foreach(name mpicxx mpic++ mpiCC mpifort mpif90 mpif77)
  file(WRITE "${PAGES}/${name}.1" ".so man1/mpicc.1\n")
endforeach()
