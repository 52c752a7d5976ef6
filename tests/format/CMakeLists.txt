graphweld_test(format USES format)
