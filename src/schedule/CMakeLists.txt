graphweld_library(schedule USES format fusion)
