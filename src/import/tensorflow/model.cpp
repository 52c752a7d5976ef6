#include "import/tensorflow/model.h"

#include <google/protobuf/io/zero_copy_stream_impl.h>
#include <graph_def.pb.h>

#include <charconv>
#include <limits>

#include "base/error.h"
#include "base/mapped_file.h"
#include "import/common/context.h"
#include "import/tensorflow/file_kind.h"
#include "import/tensorflow/stored_tensor.h"

namespace gw::tensorflow {
namespace {

Attribute take_attribute(schema::Attribute& message) {
  switch (message.kind_case()) {
    case schema::Attribute::kList:
      return Dims(message.list().i().begin(), message.list().i().end());
    case schema::Attribute::kS: return message.s();
    case schema::Attribute::kI: return message.i();
    case schema::Attribute::kF: return double{message.f()};
    case schema::Attribute::kB: return message.b();
    case schema::Attribute::kType: return element_type(message.type());
    case schema::Attribute::kShape: return read_shape(message.shape());
    case schema::Attribute::kTensor: return take_tensor(*message.mutable_tensor());
    default: return std::monostate();
  }
}

void fill_node(schema::Node& message, const Model& model, SourceNode& node) {
  for (const std::string_view input : message.input()) {
    const bool is_control = input.starts_with('^');
    const std::optional<TensorId> tensor = model.find(input.substr(is_control ? 1 : 0));
    if (!tensor) fail("nothing defines its input '{}'", input);
    if (is_control) {
      node.controls.push_back(tensor->node);
    } else {
      node.inputs.push_back(*tensor);
    }
  }
  for (schema::NamedAttribute& attribute : *message.mutable_attr()) {
    // The rest are notes for TensorFlow's own passes, such as _output_shapes.
    if (!attribute.key().starts_with('_')) {
      node.attributes[attribute.key()] = take_attribute(*attribute.mutable_value());
    }
  }
}

Model take_model(schema::Graph& graph) {
  Model model{.version = graph.versions().producer()};
  for (const schema::Node& node : graph.node()) {
    if (!model.positions.emplace(node.name(), model.nodes.size()).second) {
      fail("two nodes are named '{}'", node.name());
    }
    model.nodes.push_back({node.name(), node.op()});
  }
  for (int position = 0; position < graph.node_size(); ++position) {
    SourceNode& node = model.nodes[position];
    within(describe(node), [&] { fill_node(*graph.mutable_node(position), model, node); });
  }
  return model;
}

// `parse` fills the message from `bytes`.
template <typename Parse>
Model read(std::span<const std::byte> bytes, const Parse& parse) {
  expect_graph_def(bytes);
  if (bytes.size() > std::numeric_limits<int>::max()) {
    fail("a GraphDef can't be over 2 GB, but this one has {} bytes", bytes.size());
  }
  schema::Graph message;
  if (!parse(message)) {
    fail("expected a frozen TensorFlow graph, but found one that is truncated or damaged");
  }
  return take_model(message);
}

}  // namespace

std::optional<TensorId> Model::find(std::string_view tensor) const {
  size_t output = 0;
  if (const size_t colon = tensor.rfind(':'); colon != std::string_view::npos) {
    const char* end = tensor.data() + tensor.size();
    const auto parsed = std::from_chars(tensor.data() + colon + 1, end, output);
    if (parsed.ec != std::errc() || parsed.ptr != end) return std::nullopt;
    tensor = tensor.substr(0, colon);
  }
  const auto found = positions.find(tensor);
  return found == positions.end() ? std::nullopt : std::optional(TensorId{found->second, output});
}

std::string Model::name_of(TensorId tensor) const {
  const std::string& name = nodes[tensor.node].name;
  return tensor.output == 0 ? name : fmt::format("{}:{}", name, tensor.output);
}

Model read_model(const std::filesystem::path& path) {
  const MappedFile file(path);
  return within(path.string(), [&] {
    return read(file.bytes(), [&](schema::Graph& message) {
      // Parsing from the mapping would leave the weights resident twice.
      google::protobuf::io::FileInputStream stream(file.descriptor(), 1 << 18);
      return message.ParseFromZeroCopyStream(&stream);
    });
  });
}

Model read_model(std::span<const std::byte> bytes) {
  return within(in_memory, [&] {
    return read(bytes, [&](schema::Graph& message) {
      return message.ParseFromArray(bytes.data(), static_cast<int>(bytes.size()));
    });
  });
}

std::string describe(const SourceNode& node) {
  return fmt::format("node '{}' ({})", node.name, node.type);
}

DType to_dtype(const ElementType& type) {
  const std::optional<DType> dtype = parse_dtype(type.name);
  if (!dtype) fail("{} elements aren't supported", type.name);
  return *dtype;
}

}  // namespace gw::tensorflow
