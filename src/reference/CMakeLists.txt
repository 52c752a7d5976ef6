find_package(Eigen3 REQUIRED NO_MODULE)

graphweld_library(reference USES graph LINKS Eigen3::Eigen)
