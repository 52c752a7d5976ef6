find_package(Threads REQUIRED)

graphweld_library(runtime USES base format LINKS Threads::Threads ${CMAKE_DL_LIBS})
