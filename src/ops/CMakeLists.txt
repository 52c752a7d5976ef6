graphweld_library(ops USES graph)
