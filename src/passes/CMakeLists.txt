graphweld_library(passes USES ops reference)
