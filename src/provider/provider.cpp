#include "provider/provider.h"

#include <fmt/format.h>

#include "provider/claims.h"
#include "provider/ep_context.h"

namespace gw::provider {
namespace {

void ask_to_fuse(const std::vector<const HostNode*>& nodes, OrtEpGraphSupportInfo* support) {
  std::vector<const OrtNode*> handles;
  for (const HostNode* node : nodes) handles.push_back(node->handle);
  // The program has the weights, so ONNX Runtime may free its own.
  const OrtNodeFusionOptions options{.ort_version_supported = api_version,
                                     .drop_constant_initializers = true};
  check(ort().GetEpApi()->EpGraphSupportInfo_AddNodesToFuse(support, handles.data(), handles.size(),
                                                            &options));
}

// Release 1.23 gives no parent, and there a subgraph shows only by what it reads.
bool is_subgraph(const HostGraph& graph) {
  const auto is_outer = [](const HostValue* value) {
    return ask<bool>(ort().ValueInfo_IsFromOuterScope, value->handle);
  };
  return ask<const OrtNode*>(ort().Graph_GetParentNode, graph.handle) ||
         std::ranges::any_of(graph.nodes, [&](const HostNode& node) {
           return std::ranges::any_of(node.reads(), is_outer);
         });
}

}  // namespace

Provider::Provider(Settings settings, const OrtLogger* logger)
    : OrtEp{}, settings_(std::move(settings)), logger_(logger) {
  ort_version_supported = api_version;
  GetName = [](const OrtEp*) noexcept { return provider_name; };
  GetCapability = [](OrtEp* self, const OrtGraph* graph, OrtEpGraphSupportInfo* support) noexcept {
    return guarded([&] { static_cast<Provider*>(self)->claim(graph, support); });
  };
  Compile = [](OrtEp* self, const OrtGraph** graphs, const OrtNode** fused_nodes, size_t count,
               OrtNodeComputeInfo** computations, OrtNode** context_nodes) noexcept {
    return guarded([&] {
      static_cast<Provider*>(self)->deliver({graphs, count}, fused_nodes, computations,
                                            context_nodes);
    });
  };
  ReleaseNodeComputeInfos = [](OrtEp*, OrtNodeComputeInfo** computations, size_t count) noexcept {
    for (OrtNodeComputeInfo* each : std::span(computations, count))
      delete static_cast<FusedNode*>(each);
  };
}

void Provider::claim(const OrtGraph* handle, OrtEpGraphSupportInfo* support) try {
  // ONNX Runtime asks again after expanding the leftover nodes that are functions, but may then
  // give a new fused node the name of an old one.
  if (has_delivered_) return;
  const HostGraph graph = read_graph(handle);
  // Subgraphs are offered first. To fuse their nodes would keep us from taking the If or Loop.
  if (is_subgraph(graph)) return;

  claimed_.clear();
  size_t parts = 0;
  size_t nodes = 0;
  for (const HostNode& node : graph.nodes) {
    if (!is_our_context(node)) continue;
    ask_to_fuse({&node}, support);
    parts = ++nodes;
  }
  // What a precompiled model has besides was refused when it was made.
  if (parts == 0) {
    for (const auto& [part, variants] : compile_claims(graph, settings_, logger_)) {
      ask_to_fuse(part.nodes, support);
      for (const HostValue* output : part.outputs) claimed_[output->name] = variants;
      ++parts;
      nodes += part.nodes.size();
    }
  }
  is_split_ = nodes < graph.nodes.size();
  log(logger_, ORT_LOGGING_LEVEL_INFO,
      fmt::format("graphweld takes {} of {} nodes, in {} part{}", nodes, graph.nodes.size(), parts,
                  parts == 1 ? "" : "s"));
} catch (const std::exception& error) {
  log(logger_, ORT_LOGGING_LEVEL_WARNING,
      fmt::format("graphweld leaves the model to ONNX Runtime: {}", error.what()));
}

std::shared_ptr<Variants> Provider::variants_for(const OrtGraph* graph,
                                                 const HostNode& fused) const {
  if (!claimed_.empty()) return claimed_.at(fused.outputs.at(0).name);
  const auto nodes = ask_all<OrtNode>(ort().Graph_GetNumNodes, ort().Graph_GetNodes, graph);
  return std::make_shared<Variants>(load_context(read_node(nodes.at(0)), graph, settings_));
}

void Provider::deliver(std::span<const OrtGraph*> graphs, const OrtNode** fused_nodes,
                       OrtNodeComputeInfo** computations, OrtNode** context_nodes) {
  std::vector<std::unique_ptr<FusedNode>> made;
  std::vector<Owned<OrtNode>> saved;
  for (size_t index = 0; index < graphs.size(); ++index) {
    const HostNode fused = read_node(fused_nodes[index]);
    const std::shared_ptr<Variants> variants = variants_for(graphs[index], fused);
    FusedNode::Manner manner{settings_.options.random_seed, is_split_, settings_.may_spin};
    // Parts would otherwise draw the same numbers as each other.
    if (manner.random_seed) *manner.random_seed += index * 0x9e3779b97f4a7c15;
    made.push_back(std::make_unique<FusedNode>(fused, variants, manner));
    if (settings_.context.saves) {
      saved.push_back(
          save_context(variants->first(), fused, index, graphs[index], settings_.context));
    }
  }
  for (size_t index = 0; index < made.size(); ++index) computations[index] = made[index].release();
  for (size_t index = 0; index < saved.size(); ++index)
    context_nodes[index] = saved[index].release();
  claimed_.clear();
  has_delivered_ = true;
}

}  // namespace gw::provider
