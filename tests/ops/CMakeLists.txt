# Matmuls take another route on a processor without AVX-512. The tests left out are those that need it.
add_test(NAME ops_avx2 COMMAND ops_test --gtest_brief=1 --gtest_filter=-Native*)
set_tests_properties(ops_avx2 PROPERTIES ENVIRONMENT ONEDNN_MAX_CPU_ISA=AVX2)
