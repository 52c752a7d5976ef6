#include "import/onnx/model.h"

#include <google/protobuf/io/zero_copy_stream_impl.h>
#include <schema.pb.h>

#include <limits>
#include <set>

#include "base/error.h"
#include "base/mapped_file.h"
#include "import/common/context.h"
#include "import/common/file_kind.h"
#include "import/onnx/stored_tensor.h"

namespace gw::onnx {
namespace {

using Files = std::shared_ptr<ExternalData>;

// ONNX's numbers for the kinds of attribute.
enum AttributeKind : uint8_t { Real = 1, Integer, Text, TensorValue, Reals = 6, Integers };

bool is_own_domain(const std::string& domain) { return domain.empty() || domain == "ai.onnx"; }

Attribute take_attribute(schema::Attribute& message, const Files& files) {
  switch (message.type()) {
    case Real: return double{message.f()};
    case Integer: return message.i();
    case Text: return message.s();
    case TensorValue: return take_tensor(*message.mutable_t(), files);
    case Reals: return std::vector<double>(message.floats().begin(), message.floats().end());
    case Integers: return std::vector<int64_t>(message.ints().begin(), message.ints().end());
    default: return std::monostate();
  }
}

void take_nodes(schema::Graph& graph, const Files& files, std::vector<SourceNode>& nodes);

SourceNode take_node(schema::Node& message, const Files& files) {
  SourceNode node{message.name(), message.op_type()};
  if (!is_own_domain(message.domain())) node.type = message.domain() + "." + node.type;
  node.inputs.assign(message.input().begin(), message.input().end());
  node.outputs.assign(message.output().begin(), message.output().end());
  for (const std::string& output : node.outputs) {
    if (node.name.empty()) node.name = output;
  }
  for (schema::Attribute& attribute : *message.mutable_attribute()) {
    if (!node.attributes.emplace(attribute.name(), take_attribute(attribute, files)).second) {
      fail("node '{}' ({}): the attribute '{}' is given twice", node.name, node.type,
           attribute.name());
    }
    if (attribute.has_g()) take_nodes(*attribute.mutable_g(), files, node.inner_nodes);
    for (schema::Graph& graph : *attribute.mutable_graphs()) {
      take_nodes(graph, files, node.inner_nodes);
    }
  }
  return node;
}

// The parser limits how deeply subgraphs nest.
void take_nodes(schema::Graph& graph, const Files& files, std::vector<SourceNode>& nodes) {
  for (schema::Node& node : *graph.mutable_node()) nodes.push_back(take_node(node, files));
}

std::string describe(const schema::Type& type) {
  if (type.has_sequence_type()) return "sequence";
  if (type.has_map_type()) return "map";
  if (type.has_optional_type()) return "optional";
  if (type.has_sparse_tensor_type()) return "sparse tensor";
  return element_type_name(type.tensor_type().elem_type());
}

std::set<std::string> stated_size_names(const schema::Graph& graph) {
  std::set<std::string> names;
  for (const auto* ports : {&graph.input(), &graph.output()}) {
    for (const schema::ValueInfo& port : *ports) {
      for (const schema::Dimension& dim : port.type().tensor_type().shape().dim()) {
        names.insert(dim.dim_param());
      }
    }
  }
  return names;
}

// A size with neither a value nor a name gets a name that isn't `taken`, such as "image_dim0".
Port read_port(const schema::ValueInfo& message, std::set<std::string>& taken) {
  Port port{message.name(), describe(message.type())};
  if (!message.type().tensor_type().has_shape()) return port;
  Shape& shape = port.shape.emplace();
  for (const schema::Dimension& dim : message.type().tensor_type().shape().dim()) {
    if (dim.has_dim_value() && dim.dim_value() >= 0) {
      shape.emplace_back(dim.dim_value());
    } else if (!dim.dim_param().empty()) {
      shape.push_back(Size::symbol(dim.dim_param()));
    } else {
      std::string name = fmt::format("{}_dim{}", port.name, shape.size());
      while (!taken.insert(name).second) name += '_';
      shape.push_back(Size::symbol(name));
    }
  }
  return port;
}

void take_initialisers(schema::Graph& graph, const Files& files, Model& model) {
  const auto add = [&](const std::string& name, StoredTensor tensor) {
    if (!model.initialisers.emplace(name, std::move(tensor)).second) {
      fail("the tensor '{}' is defined twice", name);
    }
  };
  for (schema::Tensor& tensor : *graph.mutable_initializer()) {
    const std::string name = tensor.name();
    add(name, take_tensor(tensor, files));
  }
  for (const schema::SparseTensor& sparse : graph.sparse_initializer()) {
    const std::string& name = sparse.values().name();
    add(name, {0, [name]() -> Tensor { fail("tensor '{}': sparse data isn't supported", name); }});
  }
}

Model take_model(schema::Model& message, const Files& files) {
  Model model;
  model.producer = message.producer_name();
  if (!message.producer_version().empty()) model.producer += " " + message.producer_version();
  for (const schema::OperatorSet& set : message.opset_import()) {
    if (is_own_domain(set.domain())) model.opset = set.version();
  }
  for (const schema::Entry& entry : message.metadata_props()) {
    model.metadata[entry.key()] = entry.value();
  }
  schema::Graph& graph = *message.mutable_graph();
  take_initialisers(graph, files, model);
  take_nodes(graph, files, model.nodes);
  std::set<std::string> taken = stated_size_names(graph);
  for (const schema::ValueInfo& input : graph.input()) {
    if (!model.initialisers.contains(input.name())) model.inputs.push_back(read_port(input, taken));
  }
  for (const schema::ValueInfo& output : graph.output()) {
    model.outputs.push_back(read_port(output, taken));
  }
  return model;
}

// `parse` fills the message from `bytes`, which are looked at only to explain a failure.
template <typename Parse>
Model read(std::span<const std::byte> bytes, const Files& files, const Parse& parse) {
  const bool fits = bytes.size() <= std::numeric_limits<int>::max();
  schema::Model message;
  if (!fits || !parse(message) || !message.has_graph() || message.opset_import().empty()) {
    // Opsets came with version 3 of the format, and are stored after the graph.
    if (message.has_graph() && message.ir_version() > 0 && message.ir_version() < 3) {
      fail("expected version 3 or later of the ONNX format, but found {}", message.ir_version());
    }
    fail("expected an ONNX model, but found {}{}", describe_non_model(bytes),
         fits ? "" : " (a model over 2 GB must keep its weights as external data)");
  }
  return take_model(message, files);
}

}  // namespace

Model read_model(const std::filesystem::path& path) {
  const MappedFile file(path);
  return within(path.string(), [&] {
    return read(file.bytes(), std::make_shared<ExternalData>(path), [&](schema::Model& message) {
      // Parsing from the mapping would leave the weights resident twice.
      google::protobuf::io::FileInputStream stream(file.descriptor(), 1 << 18);
      return message.ParseFromZeroCopyStream(&stream);
    });
  });
}

Model read_model(std::span<const std::byte> bytes) {
  return within(in_memory, [&] {
    return read(bytes, std::make_shared<ExternalData>(std::nullopt), [&](schema::Model& message) {
      return message.ParseFromArray(bytes.data(), static_cast<int>(bytes.size()));
    });
  });
}

}  // namespace gw::onnx
