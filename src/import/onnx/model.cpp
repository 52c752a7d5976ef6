#include "import/onnx/model.h"

#include <google/protobuf/io/zero_copy_stream_impl.h>
#include <schema.pb.h>

#include <limits>
#include <set>

#include "base/error.h"
#include "base/limits.h"
#include "base/mapped_file.h"
#include "import/common/context.h"
#include "import/common/file_kind.h"
#include "import/onnx/stored_tensor.h"

namespace gw::onnx {
namespace {

using Files = std::shared_ptr<ExternalData>;

// ONNX's numbers for the kinds of attribute.
enum AttributeKind : uint8_t {
  Real = 1,
  Integer,
  Text,
  TensorValue,
  GraphValue,
  Reals,
  Integers,
  Texts,
  SparseValue = 11
};

// For a model that imports only other domains, ONNX Runtime takes the newest that it knows.
constexpr int64_t assumed_opset = 28;

bool is_own_domain(const std::string& domain) { return domain.empty() || domain == "ai.onnx"; }

std::string type_name(const std::string& domain, const std::string& name) {
  return is_own_domain(domain) ? name : domain + "." + name;
}

Subgraph take_subgraph(schema::Graph& message, const Files& files);

Attribute take_attribute(schema::Attribute& message, const Files& files) {
  if (!message.ref_attr_name().empty()) return AttributeReference{message.ref_attr_name()};
  switch (message.type()) {
    case Real: return double{message.f()};
    case Integer: return message.i();
    case Text: return message.s();
    case TensorValue: return take_tensor(*message.mutable_t(), files);
    case SparseValue: return take_tensor(*message.mutable_sparse_tensor(), files);
    case GraphValue: return take_subgraph(*message.mutable_g(), files);
    case Texts: return std::vector<std::string>(message.strings().begin(), message.strings().end());
    case Reals: return std::vector<double>(message.floats().begin(), message.floats().end());
    case Integers: return std::vector<int64_t>(message.ints().begin(), message.ints().end());
    default: return std::monostate();
  }
}

SourceNode take_node(schema::Node& message, const Files& files) {
  SourceNode node{message.name(), type_name(message.domain(), message.op_type())};
  node.overload = message.overload();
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
    if (const auto* inner = std::get_if<Subgraph>(&node.attributes.at(attribute.name()))) {
      node.captures.insert((*inner)->captures.begin(), (*inner)->captures.end());
    }
  }
  return node;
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
      shape.push_back(Size::symbol(name_for_axis(port.name, shape.size(), taken)));
    }
  }
  return port;
}

void take_initialisers(schema::Graph& graph, const Files& files, SourceGraph& source) {
  const auto add = [&](const std::string& name, StoredTensor tensor) {
    if (!source.initialisers.emplace(name, std::move(tensor)).second) {
      fail("the tensor '{}' is defined twice", name);
    }
  };
  for (schema::Tensor& tensor : *graph.mutable_initializer()) {
    const std::string name = tensor.name();
    add(name, take_tensor(tensor, files));
  }
  for (schema::SparseTensor& tensor : *graph.mutable_sparse_initializer()) {
    const std::string name = tensor.values().name();
    add(name, take_tensor(tensor, files));
  }
}

void take_graph(schema::Graph& message, const Files& files, SourceGraph& graph) {
  take_initialisers(message, files, graph);
  for (schema::Node& node : *message.mutable_node()) graph.nodes.push_back(take_node(node, files));
  std::set<std::string> taken = stated_size_names(message);
  for (const schema::ValueInfo& input : message.input()) {
    if (!graph.initialisers.contains(input.name())) graph.inputs.push_back(read_port(input, taken));
  }
  for (const schema::ValueInfo& output : message.output()) {
    graph.outputs.push_back(read_port(output, taken));
  }
}

// The parser limits how deeply subgraphs nest.
Subgraph take_subgraph(schema::Graph& message, const Files& files) {
  auto graph = std::make_shared<SourceGraph>();
  take_graph(message, files, *graph);
  std::set<std::string>& names = graph->captures;
  for (const Port& output : graph->outputs) names.insert(output.name);
  for (const SourceNode& node : graph->nodes) {
    names.insert(node.inputs.begin(), node.inputs.end());
    names.insert(node.captures.begin(), node.captures.end());
  }
  names.erase("");
  for (const Port& input : graph->inputs) names.erase(input.name);
  for (const auto& [name, tensor] : graph->initialisers) names.erase(name);
  for (const SourceNode& node : graph->nodes) {
    for (const std::string& output : node.outputs) names.erase(output);
  }
  return graph;
}

template <typename Message>
int64_t own_opset(const Message& message) {
  int64_t opset = 0;
  for (const schema::OperatorSet& set : message.opset_import()) {
    if (is_own_domain(set.domain())) opset = set.version();
  }
  return opset;
}

Function take_function(schema::Function& message, const Files& files) {
  Function function;
  function.opset = own_opset(message);
  for (const std::string& name : message.input()) function.inputs.push_back({name});
  for (const std::string& name : message.output()) function.outputs.push_back({name});
  for (schema::Node& node : *message.mutable_node())
    function.nodes.push_back(take_node(node, files));
  for (schema::Attribute& attribute : *message.mutable_attribute_proto()) {
    function.defaults[attribute.name()] = take_attribute(attribute, files);
  }
  return function;
}

Model take_model(schema::Model& message, const Files& files) {
  Model model;
  model.producer = message.producer_name();
  if (!message.producer_version().empty()) model.producer += " " + message.producer_version();
  model.opset = own_opset(message);
  if (model.opset == 0) model.opset = assumed_opset;
  for (const schema::Entry& entry : message.metadata_props()) {
    model.metadata[entry.key()] = entry.value();
  }
  take_graph(*message.mutable_graph(), files, model);
  for (schema::Function& function : *message.mutable_functions()) {
    model.functions[{type_name(function.domain(), function.name()), function.overload()}] =
        take_function(function, files);
  }
  return model;
}

// `stream` gives the same as `bytes`, which are looked at only to explain a failure.
Model read(std::span<const std::byte> bytes, const Files& files,
           google::protobuf::io::ZeroCopyInputStream& stream) {
  // A subgraph nests three messages. The room to spare lets a model that nests too deeply be told
  // so.
  google::protobuf::io::CodedInputStream coded(&stream);
  coded.SetRecursionLimit(16 * limits::nesting);
  const bool fits = bytes.size() <= std::numeric_limits<int>::max();
  schema::Model message;
  if (!fits || !message.ParseFromCodedStream(&coded) || !coded.ConsumedEntireMessage() ||
      !message.has_graph() || message.opset_import().empty()) {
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

std::vector<std::string> output_names(const SourceGraph& graph) {
  std::vector<std::string> names;
  for (const Port& output : graph.outputs) names.push_back(output.name);
  return names;
}

const Function* find_function(const Model& model, const SourceNode& node) {
  const auto found = model.functions.find({node.type, node.overload});
  return found == model.functions.end() ? nullptr : &found->second;
}

Model read_model(const std::filesystem::path& path, const ExternalData::Observer& observer) {
  const MappedFile file(path);
  const auto files = std::make_shared<ExternalData>(path, observer);
  return within(path.string(), [&] {
    // Parsing from the mapping would leave the weights resident twice.
    google::protobuf::io::FileInputStream stream(file.descriptor(), 1 << 18);
    return read(file.bytes(), files, stream);
  });
}

Model read_model(std::span<const std::byte> bytes) {
  return within(in_memory, [&] {
    google::protobuf::io::ArrayInputStream stream(bytes.data(), static_cast<int>(bytes.size()));
    return read(bytes, std::make_shared<ExternalData>(std::nullopt), stream);
  });
}

}  // namespace gw::onnx
