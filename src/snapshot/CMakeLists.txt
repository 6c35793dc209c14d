add_subdirectory(../store/image "${PROJECT_BINARY_DIR}/src/store/image")

# The rank's library links belay_snapshot whole, for its interposers, and belay_heap_operators, whose symbols its
# version script must keep local.
belay_library(heap SOURCES heap/heap.cpp)
belay_library(heap_operators SOURCES heap/operators.cpp USES belay_heap)

set(arch "${PROJECT_SOURCE_DIR}/src/arch/${CMAKE_SYSTEM_PROCESSOR}")
belay_library(proc FOLDERS proc SOURCES "${arch}/context.S" USES belay_image)
belay_library(snapshot FOLDERS . descriptors interpose USES belay_proc belay_heap)

belay_unit_tests(snapshot FOLDERS heap/test ../store/image/test USES belay_heap belay_image)

# Below 0x400000, where programs that are not position-independent start.
belay_program(belay-restore FOLDERS restorer DESTINATION libexec/belay USES belay_proc)
target_link_options(belay-restore PRIVATE -static -Wl,-Ttext-segment=0x100000)

belay_program(belay-criu FOLDERS criu DESTINATION libexec/belay USES belay_proc)

add_subdirectory(rollback)
