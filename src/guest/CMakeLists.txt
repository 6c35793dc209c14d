set(arch "${PROJECT_SOURCE_DIR}/src/arch/${CMAKE_SYSTEM_PROCESSOR}")
belay_library(guest FOLDERS . SOURCES "${arch}/guest_switch.S" "${arch}/syscall_patch.cpp" USES belay_base belay_proc)
# This code calls memcpy under the guest's thread pointer, where the host's lazy binding would crash.
target_link_options(belay_guest INTERFACE -Wl,-z,now)

belay_program(belay-guest FOLDERS stub DESTINATION libexec/belay USES ${CMAKE_DL_LIBS})
add_dependencies(belay_guest belay-guest)

belay_unit_tests(guest USES belay_guest)
if(BELAY_TESTS)
  target_compile_definitions(unit_guest PRIVATE BELAY_GUEST_STUB="$<TARGET_FILE:belay-guest>")
endif()
if(BELAY_SANITIZE MATCHES address)
  # ASan needs its own thread-local data and knows only the host's stacks, and this code runs with neither. UBSan stays.
  target_compile_options(belay_guest PRIVATE -fno-sanitize=address)
  target_compile_options(unit_guest PRIVATE -fno-sanitize=address)
  # Like the kernel, it passes three arguments to every signal handler, however many that declares.
  target_compile_options(belay_guest PRIVATE -fno-sanitize=function)
  # A process has room for one sanitizer, and the guest lives in another's.
  target_compile_options(belay-guest PRIVATE -fno-sanitize=all)
  target_link_options(belay-guest PRIVATE -fno-sanitize=all)
endif()
