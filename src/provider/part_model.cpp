// The fields' numbers are those of import/onnx/schema.proto. Writing them by hand keeps protobuf
// out of a process that has ONNX Runtime's copy of it.
#include "provider/part_model.h"

#include <cstring>
#include <string_view>

#include "import/common/context.h"

namespace gw::provider {
namespace {

constexpr size_t most_inline_bytes = 1024;

class Message {
 public:
  Message& integer(int field, int64_t value) {
    append_varint(field << 3);
    append_varint(value);
    return *this;
  }
  Message& text(int field, std::string_view value) {
    append_varint(field << 3 | 2);
    append_varint(value.size());
    bytes += value;
    return *this;
  }
  Message& real(int field, float value) {
    append_varint(field << 3 | 5);
    bytes.append(reinterpret_cast<const char*>(&value), sizeof(value));
    return *this;
  }
  Message& message(int field, const Message& value) { return text(field, value.bytes); }

  std::string bytes;

 private:
  void append_varint(uint64_t value) {
    for (; value >= 0x80; value >>= 7) bytes += static_cast<char>(value | 0x80);
    bytes += static_cast<char>(value);
  }
};

Message write_tensor(const std::string& name, const TensorView& tensor) {
  Message message;
  for (const int64_t size : tensor.dims) message.integer(1, size);
  const std::string_view raw(reinterpret_cast<const char*>(tensor.bytes.data()),
                             tensor.bytes.size());
  return message.integer(2, tensor.element_type).text(8, name).text(9, raw);
}

Message write_type(const HostValue& value) {
  if (value.kind == ONNX_TYPE_SEQUENCE) return Message().text(4, "");
  if (value.kind == ONNX_TYPE_OPTIONAL) return Message().text(9, "");
  Message tensor = Message().integer(1, value.element_type);
  if (value.shape) {
    Message shape;
    for (const auto& [size, name] : *value.shape)
      shape.message(1, size >= 0 ? Message().integer(1, size) : Message().text(2, name));
    tensor.message(2, shape);
  }
  return Message().message(1, tensor);
}

Message write_port(const HostValue& value) {
  return Message().text(1, value.name).message(2, write_type(value));
}

template <typename Number>
std::vector<Number> numbers(const OrtOpAttr* attribute, OrtOpAttrType type) {
  const std::string bytes = attribute_bytes(attribute, type);
  std::vector<Number> values(bytes.size() / sizeof(Number));
  if (!values.empty()) std::memcpy(values.data(), bytes.data(), bytes.size());
  return values;
}

Message write_subgraph(const HostGraph& graph);

// Field 20 is the attribute's kind, which ONNX numbers in another order than the C API does.
Message write_attribute(const HostNode& node, const std::string& name, const OrtOpAttr* attribute) {
  Message message = Message().text(1, name);
  switch (const auto type = ask<OrtOpAttrType>(ort().OpAttr_GetType, attribute)) {
    case ORT_OP_ATTR_FLOAT:
      return message.real(2, numbers<float>(attribute, type).at(0)).integer(20, 1);
    case ORT_OP_ATTR_INT:
      return message.integer(3, numbers<int64_t>(attribute, type).at(0)).integer(20, 2);
    case ORT_OP_ATTR_STRING:
      return message.text(4, attribute_bytes(attribute, type)).integer(20, 3);
    case ORT_OP_ATTR_TENSOR: {
      const Owned<OrtValue> tensor(
          ask<OrtValue*>(ort().OpAttr_GetTensorAttributeAsOrtValue, attribute), ort().ReleaseValue);
      return message.message(5, write_tensor("", view_of(tensor.get()))).integer(20, 4);
    }
    case ORT_OP_ATTR_GRAPH: {
      const auto graph = std::ranges::find(node.subgraphs, name, &HostGraph::attribute);
      if (graph == node.subgraphs.end()) break;
      return message.message(6, write_subgraph(*graph)).integer(20, 5);
    }
    case ORT_OP_ATTR_FLOATS:
      for (const float value : numbers<float>(attribute, type)) message.real(7, value);
      return message.integer(20, 6);
    case ORT_OP_ATTR_INTS:
      for (const int64_t value : numbers<int64_t>(attribute, type)) message.integer(8, value);
      return message.integer(20, 7);
    case ORT_OP_ATTR_STRINGS: {
      const std::string texts = attribute_bytes(attribute, type);
      for (size_t at = 0; at < texts.size(); at += std::strlen(&texts[at]) + 1)
        message.text(9, &texts[at]);
      return message.integer(20, 8);
    }
    default: break;
  }
  fail("the attribute '{}' is of a kind that ONNX Runtime doesn't hand over", name);
}

Message write_node(const HostNode& node) {
  Message message;
  for (const HostValue& input : node.inputs) message.text(1, input.name);
  for (const HostValue& output : node.outputs) message.text(2, output.name);
  message.text(3, node.name).text(4, node.type).text(7, node.domain);
  std::map<std::string, const OrtOpAttr*> attributes;
  for (const auto* attribute :
       ask_all<OrtOpAttr>(ort().Node_GetNumAttributes, ort().Node_GetAttributes, node.handle)) {
    attributes[ask<const char*>(ort().OpAttr_GetName, attribute)] = attribute;
  }
  within(fmt::format("node '{}' ({})", node.name, node.type), [&] {
    for (const auto& [name, attribute] : attributes)
      message.message(5, write_attribute(node, name, attribute));
  });
  return message;
}

Message write_subgraph(const HostGraph& graph) {
  Message message;
  for (const HostNode& node : graph.nodes) message.message(1, write_node(node));
  for (const HostValue& value : graph.initialisers)
    message.message(5, write_tensor(value.name, value.contents()));
  for (const HostValue& input : graph.inputs) message.message(11, write_port(input));
  for (const HostValue& output : graph.outputs) message.message(12, write_port(output));
  return message;
}

// Elements of under a byte go into the model, for the importer to unpack.
std::optional<Tensor> as_weight(const TensorView& tensor) {
  const std::optional<DType> dtype = dtype_from_number(tensor.element_type);
  if (!dtype || bit_width(*dtype) < 8 || tensor.bytes.size() <= most_inline_bytes)
    return std::nullopt;
  if (reinterpret_cast<uintptr_t>(tensor.bytes.data()) % byte_width(*dtype) == 0)
    return Tensor(*dtype, tensor.dims, tensor.bytes.data(), nullptr);
  Tensor aligned(*dtype, tensor.dims);
  std::ranges::copy(tensor.bytes, aligned.mutable_data());
  return aligned;
}

}  // namespace

PartModel write_model(const HostGraph& graph, const Part& part) {
  NamedTensors weights;
  Message body;
  for (const HostNode* node : part.nodes) body.message(1, write_node(*node));
  for (const HostValue* input : part.inputs) body.message(11, write_port(*input));
  for (const HostValue* output : part.outputs) body.message(12, write_port(*output));
  for (const HostValue* constant : part.constants) {
    const TensorView tensor = constant->contents();
    if (const std::optional<Tensor> weight = as_weight(tensor)) {
      HostValue port{constant->name, ONNX_TYPE_TENSOR, tensor.element_type};
      port.shape.emplace();
      for (const int64_t size : tensor.dims) port.shape->push_back({size});
      body.message(11, write_port(port));
      weights[constant->name] = *weight;
    } else {
      body.message(5, write_tensor(constant->name, tensor));
    }
  }
  Message model;
  model.integer(1, ask<int64_t>(ort().Graph_GetOnnxIRVersion, graph.handle)).message(7, body);
  for (const auto& [domain, version] : operator_sets(graph.handle))
    model.message(8, Message().text(1, domain).integer(2, version));
  return {std::move(model.bytes), std::move(weights)};
}

}  // namespace gw::provider
