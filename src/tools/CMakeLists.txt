find_package(nlohmann_json REQUIRED)
find_library(ZIP_LIBRARY zip REQUIRED)

graphweld_library(tools USES compiler import_onnx import_tensorflow reference runtime
                  LINKS nlohmann_json::nlohmann_json ${ZIP_LIBRARY})
