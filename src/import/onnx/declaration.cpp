#include "import/onnx/declaration.h"

#include <google/protobuf/io/coded_stream.h>
#include <schema.pb.h>

#include <algorithm>
#include <limits>

#include "base/limits.h"

namespace gw::onnx {
namespace {

Declaration::Port port_of(const schema::ValueInfo& message) {
  const schema::TensorType& type = message.type().tensor_type();
  Declaration::Port port{message.name(), type.elem_type()};
  if (!type.has_shape()) return port;
  std::vector<Declaration::Axis>& shape = port.shape.emplace();
  for (const schema::Dimension& dim : type.shape().dim()) {
    shape.push_back({.name = dim.dim_param(), .denotation = dim.denotation()});
    if (dim.has_dim_value() && dim.dim_value() >= 0) shape.back().size = dim.dim_value();
  }
  return port;
}

Declaration::Port port_of(const schema::Tensor& tensor) {
  std::vector<Declaration::Axis> shape;
  for (const int64_t size : tensor.dims()) shape.push_back({size});
  return {tensor.name(), tensor.data_type(), shape};
}

bool is_external(const schema::Tensor& tensor) { return !tensor.external_data().empty(); }

bool has_external_data(const schema::Graph& graph) {
  for (const schema::Node& node : graph.node()) {
    for (const schema::Attribute& attribute : node.attribute()) {
      if (is_external(attribute.t()) || has_external_data(attribute.g())) return true;
    }
  }
  return std::ranges::any_of(graph.initializer(), is_external);
}

}  // namespace

std::optional<Declaration> read_declaration(std::span<const std::byte> bytes) {
  if (bytes.size() > std::numeric_limits<int>::max()) return std::nullopt;
  google::protobuf::io::CodedInputStream stream(reinterpret_cast<const uint8_t*>(bytes.data()),
                                                static_cast<int>(bytes.size()));
  stream.SetRecursionLimit(16 * limits::nesting);
  schema::Model model;
  if (!model.ParseFromCodedStream(&stream) || !model.has_graph()) return std::nullopt;

  const schema::Graph& graph = model.graph();
  Declaration declared{.format_version = model.ir_version(),
                       .producer_name = model.producer_name(),
                       .domain = model.domain(),
                       .description = model.doc_string(),
                       .graph_name = graph.name(),
                       .graph_description = graph.doc_string(),
                       .has_external_data = has_external_data(graph)};
  if (model.has_model_version()) declared.version = model.model_version();
  for (const schema::Entry& entry : model.metadata_props()) {
    declared.metadata[entry.key()] = entry.value();
  }
  for (const schema::ValueInfo& input : graph.input()) declared.inputs.push_back(port_of(input));
  for (const schema::ValueInfo& output : graph.output()) {
    declared.outputs.push_back(port_of(output));
  }
  for (const schema::Tensor& tensor : graph.initializer()) {
    declared.initialisers.push_back(port_of(tensor));
  }
  return declared;
}

}  // namespace gw::onnx
