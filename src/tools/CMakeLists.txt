find_package(nlohmann_json REQUIRED)
find_library(ZIP_LIBRARY zip REQUIRED)

graphweld_library(tools USES compiler import_onnx import_tensorflow ops passes reference runtime
                  LINKS nlohmann_json::nlohmann_json ${ZIP_LIBRARY})

# The page of `explain --html`, with its style and its script, as a string in the library.
set_property(DIRECTORY APPEND PROPERTY
             CMAKE_CONFIGURE_DEPENDS
             explain/explain_html.css explain/explain_html.html explain/explain_html.js)
file(READ explain/explain_html.css style)
file(READ explain/explain_html.js script)
file(READ explain/explain_html.html page)
string(CONFIGURE "${page}" page @ONLY)
file(CONFIGURE OUTPUT explain_page.cpp @ONLY CONTENT [[
#include <string_view>
namespace gw { extern const std::string_view explain_page = R"page(@page@)page"; }
]])
target_sources(gw_tools PRIVATE ${CMAKE_CURRENT_BINARY_DIR}/explain_page.cpp)
