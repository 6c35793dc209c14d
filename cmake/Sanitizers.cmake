# The presets asan and tsan. Such a tree is for the unit tests and the fuzzers: the library in the rank and the restorer
# lay out the address space themselves, which these sanitizers do not allow.
set(BELAY_SANITIZE "" CACHE STRING "The value of -fsanitize=")
if(NOT BELAY_SANITIZE)
  return()
endif()

add_compile_options("$<$<COMPILE_LANGUAGE:C,CXX>:-fsanitize=${BELAY_SANITIZE};-fno-sanitize-recover=all>")
add_link_options(-fsanitize=${BELAY_SANITIZE})
if(BELAY_SANITIZE STREQUAL thread)
  # As C++, Clang would link an operator new that cannot be replaced, as the channel's simulator needs.
  add_link_options(--driver-mode=gcc)
  string(APPEND CMAKE_CXX_STANDARD_LIBRARIES " -lstdc++ -lm")
endif()
# An index past the end of a vector or a view is often still inside some allocation.
add_compile_definitions(_GLIBCXX_ASSERTIONS)
# Last, to override each target's own level: optimising instrumented code takes longer than the tests would gain.
string(APPEND CMAKE_CXX_COMPILE_OBJECT " -O0")
