graphweld_library(passes USES reference)
