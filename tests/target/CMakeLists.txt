graphweld_test(target USES target)
