#include "import/onnx/schedule.h"

#include <fmt/format.h>

#include <string_view>
#include <unordered_map>
#include <unordered_set>

#include "base/error.h"

namespace gw::onnx {
namespace {

// The node that makes each tensor. It is null for inputs, initialisers and captures.
using Producers = std::unordered_map<std::string_view, const SourceNode*>;

Producers find_producers(const SourceGraph& graph) {
  Producers producers;
  const auto define = [&](const std::string& name, const SourceNode* node) {
    if (!name.empty() && !producers.emplace(name, node).second) {
      fail("the tensor '{}' is defined twice", name);
    }
  };
  for (const std::string& name : graph.captures) define(name, nullptr);
  for (const Port& input : graph.inputs) define(input.name, nullptr);
  for (const auto& [name, tensor] : graph.initialisers) define(name, nullptr);
  for (const SourceNode& node : graph.nodes) {
    for (const std::string& output : node.outputs) define(output, &node);
  }
  return producers;
}

// Null for an input that is left out, too.
const SourceNode* producer_of(const std::string& input, const SourceNode& user,
                              const Producers& producers) {
  if (input.empty()) return nullptr;
  const auto found = producers.find(input);
  if (found == producers.end()) fail("{}: nothing defines its input '{}'", describe(user), input);
  return found->second;
}

std::vector<std::string> names_used(const SourceNode& node) {
  std::vector<std::string> names = node.inputs;
  names.insert(names.end(), node.captures.begin(), node.captures.end());
  return names;
}

// A depth-first search on a stack of its own, since a chain of nodes can be very long.
std::vector<const SourceNode*> sort_nodes(const SourceGraph& graph, const Producers& producers) {
  struct Visit {
    const SourceNode* node;
    std::vector<std::string> inputs;
    size_t next_input = 0;
  };
  std::vector<const SourceNode*> order;
  std::unordered_map<const SourceNode*, bool> is_done;
  std::vector<Visit> stack;
  const auto visit = [&](const SourceNode* node) {
    const auto [entry, is_new] = is_done.emplace(node, false);
    if (is_new) {
      stack.push_back({node, names_used(*node)});
    } else if (!entry->second) {
      fail("{}: it is part of a cycle, so it needs its own result", describe(*node));
    }
  };
  for (const SourceNode& root : graph.nodes) {
    visit(&root);
    while (!stack.empty()) {
      const SourceNode& node = *stack.back().node;
      const size_t position = stack.back().next_input++;
      if (position == stack.back().inputs.size()) {
        is_done[&node] = true;
        order.push_back(&node);
        stack.pop_back();
      } else if (const SourceNode* needed =
                     producer_of(stack.back().inputs[position], node, producers)) {
        visit(needed);
      }
    }
  }
  return order;
}

}  // namespace

std::vector<const SourceNode*> schedule(const SourceGraph& graph,
                                        const std::vector<std::string>& outputs) {
  const Producers producers = find_producers(graph);
  std::vector<const SourceNode*> order = sort_nodes(graph, producers);
  std::unordered_set<const SourceNode*> needed;
  for (const std::string& output : outputs) {
    const auto found = producers.find(output);
    if (found == producers.end()) fail("there is no tensor '{}' to give as an output", output);
    needed.insert(found->second);
  }
  for (auto node = order.rbegin(); node != order.rend(); ++node) {
    if (!needed.contains(*node)) continue;
    for (const std::string& input : names_used(**node)) {
      needed.insert(producer_of(input, **node, producers));
    }
  }
  std::erase_if(order, [&](const SourceNode* node) { return !needed.contains(node); });
  return order;
}

std::string describe(const SourceNode& node) {
  return fmt::format("node '{}' ({})", node.name, node.type);
}

}  // namespace gw::onnx
