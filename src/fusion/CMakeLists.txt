graphweld_library(fusion USES graph target)
