graphweld_test(capi USES runtime LINKS graphweld_runtime sample_package)
