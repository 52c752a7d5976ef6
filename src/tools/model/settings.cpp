#include "tools/model/settings.h"

#include <cstdlib>

namespace gw {

DType parse_state_type(std::string_view setting, std::string_view text) {
  if (text != "fp16" && text != "int8")
    fail("{}: expected fp16 or int8, but found '{}'", setting, text);
  return text == "fp16" ? DType::F16 : DType::I8;
}

std::optional<std::string> environment_variable(const char* name) {
  const char* text = std::getenv(name);
  if (!text || *text == '\0') return std::nullopt;
  return text;
}

void apply_environment(CompileOptions& options) {
  for (const char* name : {"GRAPHWELD_SPLIT_REDUCE_SIZE", "MIGRAPHX_SPLIT_REDUCE_SIZE"}) {
    const std::optional<std::string> text = environment_variable(name);
    if (text && !options.split_reduce_size) {
      options.split_reduce_size = parse_number<int64_t>(name, *text, -1);
    }
  }
  if (const auto text = environment_variable("GRAPHWELD_COMPUTE"); text && !options.compute)
    options.compute = parse_compute("GRAPHWELD_COMPUTE", *text);
}

}  // namespace gw
