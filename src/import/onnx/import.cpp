#include "import/onnx/import.h"

#include <algorithm>
#include <unordered_map>

#include "base/error.h"
#include "import/common/context.h"
#include "import/common/inputs.h"
#include "import/common/unsupported.h"
#include "import/common/unused.h"
#include "import/onnx/operators.h"
#include "import/onnx/schedule.h"

namespace gw::onnx {
namespace {

// Before it, operators broadcast by other rules.
constexpr int64_t oldest_opset = 7;

// Calls `visit` on the node and on those of its subgraphs.
void for_each_node(const SourceNode& node, const std::function<void(const SourceNode&)>& visit) {
  visit(node);
  for (const SourceNode& inner : node.inner_nodes) for_each_node(inner, visit);
}

void refuse_unsupported(const std::vector<const SourceNode*>& nodes) {
  std::map<std::string, std::vector<std::string>> users;
  for (const SourceNode* outer : nodes) {
    for_each_node(*outer, [&](const SourceNode& node) {
      if (!find_operator(node.type)) users[node.type].push_back(node.name);
    });
  }
  refuse_operators(users);
}

std::vector<std::string> output_names(const Model& model, const ImportOptions& options) {
  std::vector<std::string> names;
  const auto add = [&](const std::string& name) {
    if (std::ranges::count(names, name) == 0) names.push_back(name);
  };
  for (const std::string& name : options.outputs) add(name);
  if (names.empty()) {
    for (const Port& output : model.outputs) add(output.name);
  }
  if (names.empty()) fail("the model has no outputs");
  return names;
}

// Builds a graph, one source node at a time.
class Translation {
 public:
  explicit Translation(const Model& model) : model_(model) {}
  const Graph& graph() const { return graph_; }

  void add_input(const Input& input) { values_[input.name] = graph_.add(input); }
  void add_output(const std::string& name) { graph_.add_output(name, value_of(name)); }

  void add_node(const SourceNode& source) {
    std::vector<Value> inputs;
    for (const std::string& name : source.inputs) inputs.push_back(value_of(name));
    graph_.set_sources({source.name});
    within(describe(source), [&] {
      OnnxNode node(source, model_.opset, std::move(inputs), graph_, known_);
      const std::vector<Value> results = (*find_operator(source.type))(node).values;
      node.refuse_unread();
      for (size_t position = 0; position < source.outputs.size(); ++position) {
        if (position < results.size()) {
          values_[source.outputs[position]] = known_.folded(results[position]);
        } else {
          left_off_[source.outputs[position]] = &source;
        }
      }
    });
  }

 private:
  Value value_of(const std::string& name) {
    if (name.empty()) return {};
    if (const auto found = values_.find(name); found != values_.end()) return found->second;
    if (const auto found = left_off_.find(name); found != left_off_.end()) {
      fail("{}: its optional output '{}' isn't supported", describe(*found->second), name);
    }
    graph_.set_sources({});
    return values_[name] = constant(graph_, model_.initialisers.at(name).load());
  }

  const Model& model_;
  Graph graph_;
  KnownValues known_;
  std::unordered_map<std::string, Value> values_;
  // Outputs that their operators don't give, which matters only if they are used.
  std::unordered_map<std::string, const SourceNode*> left_off_;
};

Graph translate(const Model& model, const ImportOptions& options) {
  const std::vector<std::string> outputs = output_names(model, options);
  const std::vector<const SourceNode*> nodes = schedule(model, outputs);
  // A subgraph can use a tensor that no node lists as an input, so a whole model is judged whole.
  std::vector<const SourceNode*> all_nodes;
  for (const SourceNode& node : model.nodes) all_nodes.push_back(&node);
  refuse_unsupported(options.outputs.empty() ? all_nodes : nodes);
  if (model.opset < oldest_opset && !nodes.empty()) {
    fail("expected opset {} or later, but found {}; onnx.version_converter can update it",
         oldest_opset, model.opset);
  }

  Translation translation(model);
  for (const Input& input : typed_inputs(model.inputs, options)) translation.add_input(input);
  for (const SourceNode* node : nodes) translation.add_node(*node);
  for (const std::string& name : outputs) translation.add_output(name);
  Graph graph = without_unused_values(translation.graph());
  graph.metadata = model.metadata;
  return graph;
}

ModelSummary summarise(const Model& model) {
  ModelSummary summary{.size_names = size_names(model.inputs),
                       .metadata = model.metadata,
                       .producer = model.producer,
                       .opset = model.opset};
  for (const Port& input : model.inputs) summary.inputs.push_back(summarise_port(input));
  for (const Port& output : model.outputs) summary.outputs.push_back(summarise_port(output));
  for (const auto& [name, tensor] : model.initialisers) summary.weight_bytes += tensor.byte_size;
  for (const SourceNode& outer : model.nodes) {
    for_each_node(outer, [&](const SourceNode& node) {
      ++summary.operator_counts[node.type];
      for (const auto& [name, attribute] : node.attributes) {
        const auto* tensor = std::get_if<StoredTensor>(&attribute);
        if (tensor) summary.weight_bytes += tensor->byte_size;
      }
    });
  }
  for (const auto& [type, count] : summary.operator_counts) {
    if (!find_operator(type)) summary.unsupported.push_back(type);
  }
  return summary;
}

}  // namespace
}  // namespace gw::onnx

namespace gw {

Graph import_onnx(const std::filesystem::path& path, const ImportOptions& options) {
  const onnx::Model model = onnx::read_model(path);
  return within(path.string(), [&] { return onnx::translate(model, options); });
}

Graph import_onnx(std::span<const std::byte> bytes, const ImportOptions& options) {
  const onnx::Model model = onnx::read_model(bytes);
  return within(in_memory, [&] { return onnx::translate(model, options); });
}

ModelSummary summarise_onnx(const std::filesystem::path& path) {
  return onnx::summarise(onnx::read_model(path));
}

}  // namespace gw
