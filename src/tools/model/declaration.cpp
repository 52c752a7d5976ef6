#include "tools/model/declaration.h"

#include <nlohmann/json.hpp>

#include "base/mapped_file.h"
#include "import/onnx/declaration.h"

namespace gw {
namespace {

using nlohmann::json;
using onnx::Declaration;

json number_or_null(std::optional<int64_t> number) { return number ? json(*number) : json(); }

json shape_json(const std::vector<Declaration::Axis>& shape) {
  json axes = json::array();
  for (const auto& [size, name, denotation] : shape) {
    axes.push_back({{"size", number_or_null(size)}, {"name", name}, {"denotation", denotation}});
  }
  return axes;
}

json ports_json(const std::vector<Declaration::Port>& ports) {
  json list = json::array();
  for (const auto& [name, element_type, shape] : ports) {
    list.push_back({{"name", name},
                    {"element_type", element_type},
                    {"shape", shape ? shape_json(*shape) : json()}});
  }
  return list;
}

}  // namespace

std::string declaration_json(const Source& source) {
  const std::optional<Declaration> declared =
      source.bytes ? onnx::read_declaration(*source.bytes)
                   : onnx::read_declaration(MappedFile(source.path).bytes());
  if (!declared) return "null";
  const json fields{{"format_version", declared->format_version},
                    {"version", number_or_null(declared->version)},
                    {"producer_name", declared->producer_name},
                    {"domain", declared->domain},
                    {"description", declared->description},
                    {"graph_name", declared->graph_name},
                    {"graph_description", declared->graph_description},
                    {"metadata", declared->metadata},
                    {"inputs", ports_json(declared->inputs)},
                    {"outputs", ports_json(declared->outputs)},
                    {"initialisers", ports_json(declared->initialisers)},
                    {"has_external_data", declared->has_external_data}};
  return fields.dump(-1, ' ', false, json::error_handler_t::replace);
}

}  // namespace gw
