graphweld_test(capi_compiler USES base LINKS graphweld::compiler)
