graphweld_library(compiler USES codegen format fusion passes)
