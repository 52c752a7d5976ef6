#include "import/tensorflow/import.h"

#include <algorithm>
#include <array>
#include <set>

#include "base/checked.h"
#include "base/error.h"
#include "import/common/context.h"
#include "import/common/inputs.h"
#include "import/common/sizing.h"
#include "import/common/unsupported.h"
#include "import/tensorflow/operators.h"
#include "import/tensorflow/schedule.h"

namespace gw::tensorflow {
namespace {

using Nodes = std::vector<size_t>;

// Before it, a placeholder with no sizes had an unknown rank, and wasn't a scalar.
constexpr int64_t first_version_with_scalars = 22;

bool is_placeholder(const SourceNode& node) {
  return node.type == "Placeholder" || node.type == "PlaceholderV2";
}

Nodes placeholders(const Model& model) {
  Nodes nodes;
  for (size_t position = 0; position < model.nodes.size(); ++position) {
    if (is_placeholder(model.nodes[position])) nodes.push_back(position);
  }
  return nodes;
}

// An unknown size gets a name such as "image_dim0".
DeclaredPort declared_input(const SourceNode& node, int64_t version) {
  const auto* type = node.find<ElementType>("dtype");
  DeclaredPort port{node.name, type ? type->name : "undefined"};
  const auto* stated = node.find<StatedShape>("shape");
  if (!stated || !stated->dims) return port;
  if (stated->dims->empty() && version < first_version_with_scalars) return port;
  Shape& shape = port.shape.emplace();
  for (const int64_t dim : *stated->dims) {
    shape.push_back(dim >= 0 ? dim
                             : Size::symbol(fmt::format("{}_dim{}", node.name, shape.size())));
  }
  return port;
}

std::vector<DeclaredPort> declared_inputs(const Model& model, const Nodes& nodes) {
  std::vector<DeclaredPort> ports;
  for (const size_t node : nodes) ports.push_back(declared_input(model.nodes[node], model.version));
  return ports;
}

void refuse_variables(const Model& model, const Nodes& nodes) {
  constexpr auto readers = std::to_array<std::string_view>(
      {"ReadVariableOp", "ResourceGather", "VarHandleOp", "Variable", "VariableV2"});
  for (const size_t position : nodes) {
    const SourceNode& node = model.nodes[position];
    if (std::ranges::count(readers, node.type) == 0) continue;
    fail(
        "expected a frozen TensorFlow graph, but this one isn't frozen: {} reads a variable, "
        "whose value is not in the file; freeze it with convert_variables_to_constants",
        describe(node));
  }
}

// The names of the nodes, by operator.
std::map<std::string, std::vector<std::string>> unsupported(const Model& model,
                                                            const Nodes& nodes) {
  std::map<std::string, std::vector<std::string>> users;
  for (const size_t position : nodes) {
    const SourceNode& node = model.nodes[position];
    if (!is_placeholder(node) && !find_operator(node.type)) users[node.type].push_back(node.name);
  }
  return users;
}

// Builds a graph, one source node at a time.
class Translation {
 public:
  Translation(const Model& model, const Schedule& schedule, Graph& graph, Guesses& guesses)
      : model_(model),
        schedule_(schedule),
        graph_(graph),
        guesses_(guesses),
        size_names_(guesses.inputs().symbols.begin(), guesses.inputs().symbols.end()),
        results_(model.nodes.size()) {}
  size_t result_count(size_t node) const { return results_[node].size(); }

  void add_input(const Input& input) {
    results_[model_.positions.at(input.name)] = {graph_.add(input)};
  }

  void fix_input(const std::string& name, const Tensor& value) {
    results_[model_.positions.at(name)] = {constant(graph_, value)};
  }

  void add_output(const std::string& name, TensorId tensor) {
    if (std::ranges::count(graph_.outputs(), name, &Output::name) != 0) return;
    graph_.add_output(name, value_of(tensor));
  }

  void add_node(size_t position) {
    const SourceNode& source = model_.nodes[position];
    if (is_placeholder(source)) return;
    std::vector<TfNode::Operand> inputs;
    for (const TensorId input : source.inputs) {
      guesses_.note_use(model_.nodes[input.node].name);
      if (schedule_.is_live(input)) inputs.push_back({model_.name_of(input), value_of(input)});
    }
    graph_.set_sources({source.name});
    within(describe(source), [&] {
      TfNode node(source, std::move(inputs), graph_, known_, symbols_, guesses_);
      const Results results = (*find_operator(source.type))(node);
      node.refuse_unread();
      for (const Value value : results.values) results_[position].push_back(known_.folded(value));
    });
  }

 private:
  Value value_of(TensorId tensor) const {
    if (tensor.output >= result_count(tensor.node)) {
      fail("{}: its output {} is needed, but it gives only {}", describe(model_.nodes[tensor.node]),
           tensor.output, result_count(tensor.node));
    }
    return results_[tensor.node][tensor.output];
  }

  const Model& model_;
  const Schedule& schedule_;
  Graph& graph_;
  Guesses& guesses_;
  KnownValues known_;
  std::set<std::string> size_names_;
  ops::Symbols symbols_{size_names_, [this](Value value) {
                          const std::optional<Shape> sizes = known_.sizes(value);
                          return sizes ? std::optional(sizes->front()) : std::nullopt;
                        }};
  std::vector<std::vector<Value>> results_;  // By node.
};

TensorId named_output(const Model& model, const Schedule& schedule, const std::string& name) {
  const std::optional<TensorId> tensor = model.find(name);
  if (!tensor) fail("there is no tensor '{}' to give as an output", name);
  if (!schedule.is_live(*tensor)) fail("the output '{}' is in a branch that never runs", name);
  return *tensor;
}

Graph translate(const Model& model, const ImportOptions& options) {
  const Schedule schedule(model);
  const bool gives_unused = options.outputs.empty();
  Nodes roots = gives_unused ? schedule.unused_nodes() : Nodes();
  for (const std::string& name : options.outputs) {
    roots.push_back(named_output(model, schedule, name).node);
  }
  if (roots.empty()) fail("the model has no outputs");
  const Nodes nodes = schedule.needed_by(roots);
  refuse_variables(model, nodes);
  refuse_operators(unsupported(model, nodes));

  // As in TensorFlow, part of a graph can be run without the inputs of the rest, such as labels.
  Nodes inputs = placeholders(model);
  if (!gives_unused) {
    std::erase_if(inputs, [&](size_t input) { return std::ranges::count(nodes, input) == 0; });
  }
  const auto build = [&](Graph& graph, const std::vector<Input>& typed, Guesses& guesses) {
    Translation translation(model, schedule, graph, guesses);
    for (const Input& input : typed) translation.add_input(input);
    for (const auto& [name, value] : options.values) translation.fix_input(name, value);
    for (const size_t node : nodes) {
      options.progress("importing", 0, 0);
      translation.add_node(node);
    }
    for (const std::string& name : options.outputs) {
      translation.add_output(name, named_output(model, schedule, name));
    }
    for (const size_t root : gives_unused ? roots : Nodes()) {
      for (size_t output = 0; output < translation.result_count(root); ++output) {
        translation.add_output(model.name_of({root, output}), {root, output});
      }
    }
  };
  return import_with_sizes(declared_inputs(model, inputs), options, build);
}

std::vector<DeclaredPort> outputs_of(const Model& model, const Nodes& roots) {
  std::vector<DeclaredPort> ports;
  try {
    const Graph graph = translate(model, {});
    for (const auto& [name, value] : graph.outputs()) {
      ports.push_back({name, std::string(long_name(value.dtype())), value.shape()});
    }
  } catch (const Error&) {
    for (const size_t root : roots) ports.push_back({model.nodes[root].name, "unknown"});
  }
  return ports;
}

ModelSummary summarise(const Model& model) {
  const Schedule schedule(model);
  const Nodes roots = schedule.unused_nodes();
  const std::vector<DeclaredPort> inputs = declared_inputs(model, placeholders(model));
  ModelSummary summary{
      .format = ModelFormat::TensorFlow, .size_names = size_names(inputs), .opset = model.version};
  for (const DeclaredPort& input : inputs) summary.inputs.push_back(summarise_port(input));
  for (const DeclaredPort& output : outputs_of(model, roots)) {
    summary.outputs.push_back(summarise_port(output));
  }
  for (const SourceNode& node : model.nodes) {
    ++summary.operator_counts[node.type];
    if (const auto* tensor = node.find<StoredTensor>("value")) {
      summary.weight_bytes = checked_add(summary.weight_bytes, tensor->byte_size);
    }
  }
  for (const auto& [type, names] : unsupported(model, schedule.needed_by(roots))) {
    summary.unsupported.push_back(type);
  }
  return summary;
}

}  // namespace
}  // namespace gw::tensorflow

namespace gw {

Graph import_tensorflow(const std::filesystem::path& path, const ImportOptions& options) {
  const tensorflow::Model model = tensorflow::read_model(path);
  return within(path.string(), [&] { return tensorflow::translate(model, options); });
}

Graph import_tensorflow(std::span<const std::byte> bytes, const ImportOptions& options) {
  const tensorflow::Model model = tensorflow::read_model(bytes);
  return within(in_memory, [&] { return tensorflow::translate(model, options); });
}

ModelSummary summarise_tensorflow(const std::filesystem::path& path) {
  const tensorflow::Model model = tensorflow::read_model(path);
  return within(path.string(), [&] { return tensorflow::summarise(model); });
}

}  // namespace gw
