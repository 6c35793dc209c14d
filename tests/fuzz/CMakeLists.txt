# run.sh builds the fuzzer. Compiling its source with the tests keeps that in step with the parsers.
add_library(fuzz_parsers OBJECT EXCLUDE_FROM_ALL parsers.cpp)
target_compile_options(fuzz_parsers PRIVATE -O0)
target_link_libraries(fuzz_parsers PRIVATE belay_base)
add_dependencies(tests fuzz_parsers)
