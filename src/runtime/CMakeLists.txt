find_package(Threads REQUIRED)

graphweld_library(runtime USES base format target LINKS Threads::Threads ${CMAKE_DL_LIBS})
