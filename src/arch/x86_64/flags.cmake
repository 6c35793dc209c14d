# Compiler options for the message path on this CPU.

if(CMAKE_CXX_COMPILER_ID STREQUAL "GNU")
  # GCC clears an object of a hundred bytes with `rep stos`, which takes as long to start as a short send takes in all.
  # And a wide load of fields that were just stored one by one waits for all earlier stores, among them the last frame's,
  # which is a cache miss. So small structs must stay in registers, and neighbouring fields are not merged.
  set(BELAY_HOT_PATH_OPTIONS -mmemset-strategy=vector_loop:512:noalign,libcall:-1:noalign -fno-tree-slp-vectorize
                             --param=inline-unit-growth=200)
endif()

# For a whole file, what BELAY_WIDE_VECTORS is for a function.
set(BELAY_WIDE_VECTOR_OPTIONS -mavx2)
