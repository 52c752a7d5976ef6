#include "import/onnx/import.h"

#include <algorithm>
#include <set>

#include "base/error.h"
#include "base/limits.h"
#include "import/common/context.h"
#include "import/common/inputs.h"
#include "import/common/order.h"
#include "import/common/sizing.h"
#include "import/common/unsupported.h"
#include "import/onnx/operators.h"
#include "import/onnx/overrides.h"
#include "import/onnx/schedule.h"

namespace gw::onnx {
namespace {

// Calls `visit` on the node and on those of its subgraphs.
void for_each_node(const SourceNode& node, const std::function<void(const SourceNode&)>& visit) {
  visit(node);
  for (const auto& [name, attribute] : node.attributes) {
    const auto* subgraph = std::get_if<Subgraph>(&attribute);
    if (!subgraph) continue;
    for (const SourceNode& inner : (*subgraph)->nodes) for_each_node(inner, visit);
  }
}

// The names of the nodes of each unsupported type, among these and in the functions that they call.
std::map<std::string, std::vector<std::string>> unsupported(const Model& model,
                                                            std::vector<const SourceNode*> nodes) {
  std::map<std::string, std::vector<std::string>> users;
  std::set<const Function*> called;
  for (size_t next = 0; next < nodes.size(); ++next) {
    for_each_node(*nodes[next], [&](const SourceNode& node) {
      const Function* function = find_function(model, node);
      if (!function && !find_operator(node.type)) users[node.type].push_back(node.name);
      if (!function || !called.insert(function).second) return;
      for (const SourceNode& inner : function->nodes) nodes.push_back(&inner);
    });
  }
  return users;
}

// Counts nodes as they will be with functions expanded, so that a short file that expands without
// end is refused before the work starts. Recursion and deep nesting are refused later.
class ExpansionCounter {
 public:
  explicit ExpansionCounter(const Model& model) : model_(model) {}

  int64_t count(const SourceNode& outer, int depth) {
    int64_t total = 0;
    for_each_node(outer, [&](const SourceNode& node) {
      const Function* function = depth < limits::nesting ? find_function(model_, node) : nullptr;
      check_node_count(total += 1 + (function ? count(*function, depth + 1) : 0));
    });
    return total;
  }

 private:
  int64_t count(const Function& function, int depth) {
    const auto [known, is_new] = counts_.try_emplace(&function);
    if (!is_new) return known->second;
    int64_t total = 0;
    for (const SourceNode& node : function.nodes) check_node_count(total += count(node, depth));
    return known->second = total;
  }

  const Model& model_;
  std::map<const Function*, int64_t> counts_;
};

void check_expansion(const Model& model, const std::vector<const SourceNode*>& nodes) {
  ExpansionCounter counter(model);
  int64_t total = 0;
  for (const SourceNode* node : nodes) check_node_count(total += counter.count(*node, 0));
}

std::vector<const SourceNode*> all_nodes(const Model& model) {
  std::vector<const SourceNode*> nodes;
  for (const SourceNode& node : model.nodes) nodes.push_back(&node);
  return nodes;
}

std::vector<std::string> chosen_outputs(const Model& model, const ImportOptions& options) {
  std::vector<std::string> names;
  std::set<std::string> seen;
  const auto add = [&](const std::string& name) {
    if (seen.insert(name).second) names.push_back(name);
  };
  for (const std::string& name : options.outputs) add(name);
  for (const Port& output : model.outputs) {
    if (options.outputs.empty() || (options.keeps_presents && output.name.starts_with("present")))
      add(output.name);
  }
  if (names.empty()) fail("the model has no outputs");
  return names;
}

Graph translate(const Model& model, const ImportOptions& options) {
  const std::vector<std::string> outputs = chosen_outputs(model, options);
  const std::vector<const SourceNode*> nodes = schedule(model, outputs);
  refuse_operators(unsupported(model, options.outputs.empty() ? all_nodes(model) : nodes));
  check_expansion(model, nodes);

  const auto build = [&](Graph& whole, const std::vector<Input>& inputs, Guesses& guesses) {
    const std::vector<std::string>& symbols = guesses.inputs().symbols;
    Translation translation{
        model, {symbols.begin(), symbols.end()}, options.progress, guesses, options.keeps_caches};
    KnownValues known;
    Scope scope(translation, whole, known);
    for (const Input& input : inputs) scope.define(input.name, whole.add(input));
    for (const auto& [name, value] : options.values) scope.define(name, constant(whole, value));
    const Data results = scope.translate(model, outputs);
    for (size_t i = 0; i < outputs.size(); ++i) {
      whole.add_output(outputs[i], tensor_of(results[i], fmt::format("output '{}'", outputs[i])));
    }
  };
  Graph graph = import_with_sizes(model.inputs, options, build);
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
  for (const auto& [type, users] : unsupported(model, all_nodes(model)))
    summary.unsupported.push_back(type);
  return summary;
}

}  // namespace
}  // namespace gw::onnx

namespace gw {

Graph import_onnx(const std::filesystem::path& path, const ImportOptions& options) {
  onnx::Model model = onnx::read_model(path, options.before_reading);
  return within(path.string(), [&] {
    return onnx::translate(onnx::with_overrides(std::move(model), options), options);
  });
}

Graph import_onnx(std::span<const std::byte> bytes, const ImportOptions& options) {
  onnx::Model model = onnx::read_model(bytes);
  return within(in_memory, [&] {
    return onnx::translate(onnx::with_overrides(std::move(model), options), options);
  });
}

ModelSummary summarise_onnx(const std::filesystem::path& path) {
  return onnx::summarise(onnx::read_model(path));
}

}  // namespace gw
