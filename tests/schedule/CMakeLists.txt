graphweld_test(schedule USES compiler)
