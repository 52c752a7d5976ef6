graphweld_test(ops USES ops reference)
