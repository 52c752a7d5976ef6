#include "import/onnx/random_nodes.h"

#include <set>
#include <vector>

#include "import/onnx/operators.h"

namespace gw::onnx {

bool may_draw_random(const Model& model, const SourceNode& node) {
  const Operators random = random_operators();
  std::vector<const SourceNode*> pending{&node};
  std::set<const SourceGraph*> seen;
  const auto enter = [&](const SourceGraph* graph) {
    if (!graph || !seen.insert(graph).second) return;
    for (const SourceNode& inner : graph->nodes) pending.push_back(&inner);
  };
  while (!pending.empty()) {
    const SourceNode& next = *pending.back();
    pending.pop_back();
    // Only a Dropout that is told its mode can be training.
    if (random.contains(next.type) || (next.type == "Dropout" && next.inputs.size() > 2))
      return true;
    for (const auto& [name, attribute] : next.attributes) {
      if (const auto* subgraph = std::get_if<Subgraph>(&attribute)) enter(subgraph->get());
      // In a function, the call may give a body that draws.
      const bool is_body = name == "body" || name.ends_with("_branch");
      if (is_body && std::holds_alternative<AttributeReference>(attribute)) return true;
    }
    enter(find_function(model, next));
  }
  return false;
}

}  // namespace gw::onnx
