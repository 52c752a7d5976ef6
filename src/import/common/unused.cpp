#include "import/common/unused.h"

#include <vector>

namespace gw {

Graph without_unused_values(const Graph& graph) {
  std::vector<bool> is_used(graph.values().size());
  for (const Value input : graph.inputs()) is_used[input.id()] = true;
  for (const Output& output : graph.outputs()) is_used[output.value.id()] = true;
  for (auto value = graph.values().rbegin(); value != graph.values().rend(); ++value) {
    if (!symbols_defined_by(value->op()).empty()) is_used[value->id()] = true;
    if (!is_used[value->id()]) continue;
    for (const Value operand : value->operands()) is_used[operand.id()] = true;
  }

  Graph result;
  for (const Requirement& requirement : graph.requirements()) result.require(requirement);
  std::vector<Value> copies(graph.values().size());
  for (const Value value : graph.values()) {
    if (!is_used[value.id()]) continue;
    std::vector<Value> operands = value.operands();
    for (Value& operand : operands) operand = copies[operand.id()];
    result.set_sources(value.sources());
    copies[value.id()] = result.add(value.op(), std::move(operands));
  }
  result.set_sources({});
  for (const auto& [name, value] : graph.outputs()) result.add_output(name, copies[value.id()]);
  return result;
}

}  // namespace gw
