#include "provider/host_graph.h"

namespace gw::provider {
namespace {

std::vector<HostAxis> read_shape(const OrtTensorTypeAndShapeInfo* tensor) {
  const auto rank = ask<size_t>(ort().GetDimensionsCount, tensor);
  Dims sizes(rank);
  std::vector<const char*> names(rank);
  check(ort().GetDimensions(tensor, sizes.data(), rank));
  check(ort().GetSymbolicDimensions(tensor, names.data(), rank));
  std::vector<HostAxis> shape;
  for (size_t axis = 0; axis < rank; ++axis)
    shape.push_back({sizes[axis], names[axis] ? names[axis] : ""});
  return shape;
}

HostValue read_value(const OrtValueInfo* info) {
  if (!info) return {};
  HostValue value{.name = ask<const char*>(ort().GetValueInfoName, info),
                  .is_constant = ask<bool>(ort().ValueInfo_IsConstantInitializer, info),
                  .handle = info};
  const auto* type = ask<const OrtTypeInfo*>(ort().GetValueInfoTypeInfo, info);
  if (type) value.kind = ask<ONNXType>(ort().GetOnnxTypeFromTypeInfo, type);
  if (value.kind != ONNX_TYPE_TENSOR) return value;
  const auto* tensor = ask<const OrtTensorTypeAndShapeInfo*>(ort().CastTypeInfoToTensorInfo, type);
  value.element_type = ask<ONNXTensorElementDataType>(ort().GetTensorElementType, tensor);
  // Release 1.23 can't tell a scalar from a tensor of unknown rank.
  const bool has_shape = host_release() >= 24 ? ort().TensorTypeAndShape_HasShape(tensor)
                                              : ask<size_t>(ort().GetDimensionsCount, tensor) > 0;
  if (has_shape) value.shape = read_shape(tensor);
  return value;
}

template <typename Count, typename List, typename Owner>
std::vector<HostValue> read_values(Count count, List list, const Owner* owner) {
  std::vector<HostValue> values;
  for (const auto* info : ask_all<OrtValueInfo>(count, list, owner))
    values.push_back(read_value(info));
  return values;
}

std::vector<HostGraph> read_subgraphs(const OrtNode* node) {
  const auto count = ask<size_t>(ort().Node_GetNumSubgraphs, node);
  if (count == 0) return {};
  std::vector<const OrtGraph*> handles(count);
  std::vector<const char*> attributes(count);
  check(ort().Node_GetSubgraphs(node, handles.data(), count, attributes.data()));
  std::vector<HostGraph> graphs;
  for (size_t index = 0; index < count; ++index)
    graphs.emplace_back(read_graph(handles[index])).attribute = attributes[index];
  return graphs;
}

}  // namespace

TensorView HostValue::contents() const {
  const auto* tensor = ask<const OrtValue*>(ort().ValueInfo_GetInitializerValue, handle);
  if (!tensor) fail("ONNX Runtime has no value for the initialiser '{}'", name);
  return view_of(tensor);
}

std::vector<const HostValue*> HostNode::reads() const {
  std::vector<const HostValue*> values;
  for (const auto* list : {&inputs, &captures}) {
    for (const HostValue& value : *list) {
      if (!value.name.empty()) values.push_back(&value);
    }
  }
  return values;
}

HostNode read_node(const OrtNode* node) {
  const OrtApi& api = ort();
  const char* owner = ask<const char*>(api.Node_GetEpName, node);
  HostNode result{
      .name = ask<const char*>(api.Node_GetName, node),
      .domain = ask<const char*>(api.Node_GetDomain, node),
      .type = ask<const char*>(api.Node_GetOperatorType, node),
      .inputs = read_values(api.Node_GetNumInputs, api.Node_GetInputs, node),
      .outputs = read_values(api.Node_GetNumOutputs, api.Node_GetOutputs, node),
      .captures = read_values(api.Node_GetNumImplicitInputs, api.Node_GetImplicitInputs, node),
      .subgraphs = read_subgraphs(node),
      .is_taken = owner && *owner != '\0',
      .handle = node};
  for (const HostValue& output : result.outputs) {
    if (result.name.empty()) result.name = output.name;
  }
  // ONNX Runtime lists these in no fixed order, and the cache's key must not depend on it.
  std::ranges::sort(result.captures, {}, &HostValue::name);
  std::ranges::sort(result.subgraphs, {}, &HostGraph::attribute);
  return result;
}

HostGraph read_graph(const OrtGraph* graph) {
  const OrtApi& api = ort();
  HostGraph result{
      .inputs = read_values(api.Graph_GetNumInputs, api.Graph_GetInputs, graph),
      .outputs = read_values(api.Graph_GetNumOutputs, api.Graph_GetOutputs, graph),
      .initialisers = read_values(api.Graph_GetNumInitializers, api.Graph_GetInitializers, graph),
      .handle = graph};
  std::ranges::sort(result.initialisers, {}, &HostValue::name);
  for (const auto* node : ask_all<OrtNode>(api.Graph_GetNumNodes, api.Graph_GetNodes, graph))
    result.nodes.push_back(read_node(node));
  return result;
}

std::vector<std::pair<std::string, int64_t>> operator_sets(const OrtGraph* graph) {
  const auto count = ask<size_t>(ort().Graph_GetNumOperatorSets, graph);
  std::vector<const char*> domains(count);
  std::vector<int64_t> versions(count);
  check(ort().Graph_GetOperatorSets(graph, domains.data(), versions.data(), count));
  std::vector<std::pair<std::string, int64_t>> sets;
  for (size_t index = 0; index < count; ++index) sets.emplace_back(domains[index], versions[index]);
  std::ranges::sort(sets);
  return sets;
}

std::string attribute_bytes(const OrtOpAttr* attribute, OrtOpAttrType type) {
  size_t size = 0;  // A call with too little room fails, and says how much it needs.
  ort().ReleaseStatus(ort().ReadOpAttr(attribute, type, nullptr, 0, &size));
  std::string bytes(size, '\0');
  check(ort().ReadOpAttr(attribute, type, bytes.data(), bytes.size(), &size));
  bytes.resize(size);
  return bytes;
}

}  // namespace gw::provider
