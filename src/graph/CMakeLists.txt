graphweld_library(graph USES base)
