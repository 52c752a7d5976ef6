#include "provider/partition.h"

#include <algorithm>
#include <map>
#include <ranges>
#include <string_view>

namespace gw::provider {
namespace {

using Stages = std::map<const HostNode*, int>;

constexpr uint32_t first_release_to_pass_captures = 27;

bool is_known(const HostValue& value) {
  if (value.kind == ONNX_TYPE_TENSOR) return dtype_from_number(value.element_type).has_value();
  return value.name.empty() || value.kind == ONNX_TYPE_SEQUENCE || value.kind == ONNX_TYPE_OPTIONAL;
}

// ONNX Runtime packs elements of under a byte, and we don't.
bool can_be_exchanged(const HostValue& value) {
  const std::optional<DType> dtype = dtype_from_number(value.element_type);
  return value.kind == ONNX_TYPE_TENSOR && dtype && bit_width(*dtype) >= 8;
}

bool is_supported(const HostNode& node, const std::set<std::string>& operators) {
  const bool is_standard = node.domain.empty() || node.domain == "ai.onnx";
  const auto is_all_supported = [&](const HostGraph& graph) {
    return supported_nodes(graph, operators).size() == graph.nodes.size();
  };
  return !node.is_taken &&
         operators.contains(is_standard ? node.type : node.domain + "." + node.type) &&
         std::ranges::all_of(node.inputs, is_known) &&
         std::ranges::all_of(node.outputs, is_known) &&
         std::ranges::all_of(node.subgraphs, is_all_supported);
}

struct Edges {
  explicit Edges(const HostGraph& graph) {
    for (const HostNode& node : graph.nodes) {
      for (const HostValue* value : node.reads()) readers.emplace(value->name, &node);
      for (const HostValue& value : node.outputs) writers[value.name] = &node;
    }
    for (const HostValue& value : graph.outputs) readers.emplace(value.name, nullptr);
  }

  const HostNode* writer(const HostValue& value) const {
    const auto found = writers.find(value.name);
    return found == writers.end() ? nullptr : found->second;
  }
  // Null stands for the graph's caller.
  auto readers_of(const HostValue& value) const {
    const auto [first, last] = readers.equal_range(value.name);
    return std::ranges::subrange(first, last) | std::views::values;
  }

  std::map<std::string_view, const HostNode*> writers;
  std::multimap<std::string_view, const HostNode*> readers;
};

// A node's stage is the most times that a path to it passes from our nodes to theirs. No path
// returns to a stage that it has left, so our nodes of one stage can run as one.
Stages earliest_stages(const HostGraph& graph, const Edges& edges, const NodeSet& ours) {
  Stages stages;
  for (const HostNode& node : graph.nodes) {
    int& stage = stages[&node];
    for (const HostValue* value : node.reads()) {
      const HostNode* writer = edges.writer(*value);
      if (!writer) continue;
      const bool leaves_us = ours.contains(writer) && !ours.contains(&node);
      stage = std::max(stage, stages.at(writer) + (leaves_us ? 1 : 0));
    }
  }
  return stages;
}

// What follows from constants alone, as dequantised weights do, joins its first reader's part. It
// is a constant there, where it would otherwise be worked out and handed over in each run.
void delay_constants(const HostGraph& graph, const Edges& edges, const NodeSet& ours,
                     Stages& stages) {
  NodeSet constant;
  const auto is_constant = [&](const HostValue* value) {
    return value->is_constant || constant.contains(edges.writer(*value));
  };
  for (const HostNode& node : graph.nodes) {
    if (ours.contains(&node) && std::ranges::all_of(node.reads(), is_constant))
      constant.insert(&node);
  }
  for (const HostNode& node : std::views::reverse(graph.nodes)) {
    if (!constant.contains(&node)) continue;
    std::set<int> latest;
    for (const HostValue& output : node.outputs) {
      for (const HostNode* reader : edges.readers_of(output)) {
        if (reader) latest.insert(stages.at(reader) - (ours.contains(reader) ? 0 : 1));
      }
    }
    if (!latest.empty()) stages[&node] = *latest.begin();
  }
}

// Adds to `unfit` the nodes that have a port of the part which can't be exchanged.
Part with_ports(const std::vector<const HostNode*>& nodes, const Edges& edges, NodeSet& unfit) {
  Part part{nodes};
  const NodeSet members(nodes.begin(), nodes.end());
  const auto is_outside = [&](const HostNode* node) { return !members.contains(node); };
  std::set<std::string_view> seen;
  for (const HostNode* node : nodes) {
    for (const HostValue* value : node->reads()) {
      if (!is_outside(edges.writer(*value))) continue;
      if (!value->is_constant && !can_be_exchanged(*value)) unfit.insert(node);
      if (seen.insert(value->name).second)
        (value->is_constant ? part.constants : part.inputs).push_back(value);
    }
    for (const HostValue& value : node->outputs) {
      if (std::ranges::none_of(edges.readers_of(value), is_outside)) continue;
      if (!can_be_exchanged(value)) unfit.insert(node);
      part.outputs.push_back(&value);
    }
  }
  return part;
}

// Older releases give a fused node only what is listed as an input of one of its nodes.
void note_lost_captures(const Part& part, NodeSet& unfit) {
  if (host_release() >= first_release_to_pass_captures) return;
  std::set<std::string_view> lost;
  for (const HostValue* input : part.inputs) lost.insert(input->name);
  for (const HostNode* node : part.nodes) {
    for (const HostValue& input : node->inputs) lost.erase(input.name);
  }
  for (const HostNode* node : part.nodes) {
    for (const HostValue& capture : node->captures) {
      if (lost.contains(capture.name)) unfit.insert(node);
    }
  }
}

}  // namespace

NodeSet supported_nodes(const HostGraph& graph, const std::set<std::string>& operators) {
  NodeSet nodes;
  for (const HostNode& node : graph.nodes) {
    if (is_supported(node, operators)) nodes.insert(&node);
  }
  return nodes;
}

std::vector<Part> partition(const HostGraph& graph, NodeSet supported) {
  const Edges edges(graph);
  while (true) {
    Stages stages = earliest_stages(graph, edges, supported);
    delay_constants(graph, edges, supported, stages);
    std::map<int, std::vector<const HostNode*>> groups;
    for (const HostNode& node : graph.nodes) {
      if (supported.contains(&node)) groups[stages.at(&node)].push_back(&node);
    }
    NodeSet unfit;
    std::vector<Part> parts;
    for (const auto& [stage, nodes] : groups) parts.push_back(with_ports(nodes, edges, unfit));
    std::erase_if(parts, [](const Part& part) { return part.outputs.empty(); });
    for (const Part& part : parts) note_lost_captures(part, unfit);
    if (unfit.empty()) return parts;
    for (const HostNode* node : unfit) supported.erase(node);
  }
}

}  // namespace gw::provider
