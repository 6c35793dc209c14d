add_subdirectory(../store/image "${PROJECT_BINARY_DIR}/src/store/image")

# The rank's library links belay_snapshot whole, for its interposers, and belay_heap_operators, whose symbols its
# version script must keep local.
belay_library(heap SOURCES heap/heap.cpp)
belay_library(heap_operators SOURCES heap/operators.cpp USES belay_heap)

file(GLOB rollback CONFIGURE_DEPENDS rollback/CMakeLists.txt)
if(rollback)
  add_subdirectory(rollback)
endif()
