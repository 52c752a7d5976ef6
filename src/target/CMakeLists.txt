graphweld_library(target USES base)
