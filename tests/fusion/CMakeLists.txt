graphweld_test(fusion USES compiler runtime)
