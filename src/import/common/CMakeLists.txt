graphweld_library(import_common USES ops reference)
