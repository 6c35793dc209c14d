# Compiler options for the message path on this CPU.

if(CMAKE_CXX_COMPILER_ID STREQUAL "GNU")
  # GCC clears an object of a hundred bytes with `rep stos`, which takes as long to start as a short send takes in all.
  set(BELAY_HOT_PATH_OPTIONS -mmemset-strategy=vector_loop:512:noalign,libcall:-1:noalign)
endif()
