graphweld_library(base)
target_link_libraries(gw_base PUBLIC fmt::fmt)
