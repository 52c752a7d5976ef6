#include "passes/compact.h"

#include <set>
#include <string_view>
#include <unordered_set>

#include "passes/constants.h"

namespace gw::passes {
namespace {

// By id in `source`, the remaining node that does a value's work: its copy, or else the node that
// absorbed it, which is the heir of a user.
std::vector<Value> find_heirs(const Graph& source, std::span<const Value> copies,
                              const std::vector<int>& uses) {
  std::vector<Value> heirs(copies.size());
  for (size_t id = copies.size(); id-- > 0;) {
    if (!copies[id]) continue;
    if (uses[copies[id].id()] > 0 || source.values()[id].as<Input>()) heirs[id] = copies[id];
    for (const Value operand : source.values()[id].operands()) heirs[operand.id()] = heirs[id];
  }
  return heirs;
}

// By id in `swept`. A name goes to one heir, and only if no node that computes still has it, so
// the lists together grow no faster than the graph.
std::vector<Sources> inherit_sources(const Graph& swept, const Graph& source,
                                     std::span<const Value> copies, const std::vector<int>& uses) {
  std::vector<Sources> sources(uses.size());
  std::unordered_set<std::string_view> computing;
  std::set<std::pair<int, std::string_view>> listed;
  for (const Value value : swept.values()) {
    if (uses[value.id()] == 0 && !value.as<Input>()) continue;
    sources[value.id()] = value.sources();
    for (const std::string& name : value.sources()) {
      listed.emplace(value.id(), name);
      if (!value.operands().empty() && !is_view(value)) computing.insert(name);
    }
  }
  const std::vector<Value> heirs = find_heirs(source, copies, uses);
  for (const Value value : source.values()) {
    const Value heir = heirs[value.id()];
    for (const std::string& name : value.sources()) {
      if (heir && !computing.contains(name) && listed.emplace(heir.id(), name).second) {
        sources[heir.id()].push_back(name);
      }
    }
  }
  return sources;
}

}  // namespace

std::vector<int> count_uses(const Graph& graph) {
  std::vector<int> uses(graph.values().size(), 0);
  for (const Output& output : graph.outputs()) ++uses[output.value.id()];
  for (size_t id = uses.size(); id-- > 0;) {
    // Sizes refer to such a node, though no operand does.
    if (!symbols_defined_by(graph.values()[id].op()).empty()) ++uses[id];
    if (uses[id] == 0) continue;
    for (const Value operand : graph.values()[id].operands()) ++uses[operand.id()];
  }
  return uses;
}

Graph compact(const Graph& swept, const Graph& source, std::span<const Value> copies) {
  Graph result;
  result.metadata = source.metadata;
  for (const Requirement& requirement : source.requirements()) result.require(requirement);

  const std::vector<int> uses = count_uses(swept);
  std::vector<Sources> sources = inherit_sources(swept, source, copies, uses);
  std::vector<Value> kept(uses.size());
  for (const Value value : swept.values()) {
    if (uses[value.id()] == 0 && !value.as<Input>()) continue;
    std::vector<Value> operands;
    for (const Value operand : value.operands()) operands.push_back(kept[operand.id()]);
    result.set_sources(std::move(sources[value.id()]));
    kept[value.id()] = result.add(value.op(), std::move(operands));
  }
  result.set_sources({});
  for (const Output& output : swept.outputs()) {
    result.add_output(output.name, kept[output.value.id()]);
  }
  return result;
}

}  // namespace gw::passes
