graphweld_test(base USES base)
