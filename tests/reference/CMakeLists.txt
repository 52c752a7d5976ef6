graphweld_test(reference USES reference)
