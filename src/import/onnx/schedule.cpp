#include "import/onnx/schedule.h"

#include <fmt/format.h>

#include <algorithm>
#include <numeric>
#include <optional>
#include <string_view>
#include <unordered_map>

#include "base/error.h"
#include "import/common/order.h"

namespace gw::onnx {
namespace {

// The position of the node that makes each tensor. Inputs, initialisers and captures have none.
using Producers = std::unordered_map<std::string_view, std::optional<size_t>>;

Producers find_producers(const SourceGraph& graph) {
  Producers producers;
  const auto define = [&](const std::string& name, std::optional<size_t> node) {
    if (!name.empty() && !producers.emplace(name, node).second) {
      fail("the tensor '{}' is defined twice", name);
    }
  };
  for (const std::string& name : graph.captures) define(name, std::nullopt);
  for (const Port& input : graph.inputs) define(input.name, std::nullopt);
  for (const auto& [name, tensor] : graph.initialisers) define(name, std::nullopt);
  for (size_t node = 0; node < graph.nodes.size(); ++node) {
    for (const std::string& output : graph.nodes[node].outputs) define(output, node);
  }
  return producers;
}

std::vector<size_t> needs_of(const SourceNode& node, const Producers& producers) {
  std::vector<size_t> needs;
  const auto add = [&](const std::string& name) {
    if (name.empty()) return;
    const auto found = producers.find(name);
    if (found == producers.end()) fail("{}: nothing defines its input '{}'", describe(node), name);
    if (const std::optional<size_t> producer = found->second) needs.push_back(*producer);
  };
  std::ranges::for_each(node.inputs, add);
  std::ranges::for_each(node.captures, add);
  return needs;
}

}  // namespace

std::vector<const SourceNode*> schedule(const SourceGraph& graph,
                                        const std::vector<std::string>& outputs) {
  const Producers producers = find_producers(graph);
  Needs needs;
  for (const SourceNode& node : graph.nodes) needs.push_back(needs_of(node, producers));
  const auto in_order = [&](const std::vector<size_t>& roots) {
    return dependency_order(needs, roots, [&](size_t node) { return describe(graph.nodes[node]); });
  };
  std::vector<size_t> roots;
  for (const std::string& output : outputs) {
    const auto found = producers.find(output);
    if (found == producers.end()) fail("there is no tensor '{}' to give as an output", output);
    if (const std::optional<size_t> producer = found->second) roots.push_back(*producer);
  }
  std::vector<bool> is_needed(needs.size());
  for (const size_t node : in_order(roots)) is_needed[node] = true;
  std::vector<size_t> all(needs.size());
  std::iota(all.begin(), all.end(), 0);
  std::vector<const SourceNode*> order;
  for (const size_t node : in_order(all)) {
    if (is_needed[node]) order.push_back(&graph.nodes[node]);
  }
  return order;
}

std::string describe(const SourceNode& node) {
  return fmt::format("node '{}' ({})", node.name, node.type);
}

}  // namespace gw::onnx
