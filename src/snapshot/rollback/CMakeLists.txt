# The log, and putting files back. The runtime links this too, so it must not interpose anything.
belay_library(undo FOLDERS undo SOURCES "${arch}/inline_calls.cpp" USES belay_base belay_control belay_image)

# The rank's library links this whole, for its interposers. Fortified headers would define some of them inline.
belay_library(rollback FOLDERS rank USES belay_undo belay_snapshot)
target_compile_options(belay_rollback PRIVATE -U_FORTIFY_SOURCE)

# Static, so that the library which its environment preloads stays out of it.
belay_program(belay-follow FOLDERS follow DESTINATION libexec/belay USES belay_undo)
target_link_options(belay-follow PRIVATE -static)

belay_unit_tests(rollback USES "$<LINK_LIBRARY:WHOLE_ARCHIVE,belay_rollback>")
