graphweld_test(compiler USES compiler runtime)
