graphweld_test(tools USES tools LINKS sample_package)
