belay_unit_tests(pattern SOURCES test/pattern_test.cpp block_copy.cpp pattern.cpp traversal.cpp USES belay_base)
