graphweld_test(passes USES passes random)
