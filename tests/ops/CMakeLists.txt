# Products take another route on a processor without bf16.
add_test(NAME ops_avx2 COMMAND ops_test --gtest_brief=1)
set_tests_properties(ops_avx2 PROPERTIES ENVIRONMENT ONEDNN_MAX_CPU_ISA=AVX2)
