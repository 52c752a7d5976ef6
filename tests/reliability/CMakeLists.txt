graphweld_test(reliability USES compiler runtime)
