graphweld_test(codegen USES compiler runtime)
