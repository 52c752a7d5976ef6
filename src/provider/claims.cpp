#include "provider/claims.h"

#include <fmt/format.h>

#include <algorithm>
#include <map>
#include <string_view>

#include "front/compile.h"

namespace gw::provider {
namespace {

// Each costs another import. After so many, a part that fails is given up whole.
constexpr int most_single_refusals = 32;

bool has_axis(const HostValue& value, const std::string& name) {
  return value.shape && std::ranges::any_of(*value.shape, [&](const HostAxis& axis) {
           return axis.size < 0 && axis.name == name;
         });
}

// The options speak of the whole model's inputs, and a part may have other ones.
ModelOptions options_for(const HostGraph& graph, const Part& part, ModelOptions options) {
  const auto any_input = [&](const auto& test) { return std::ranges::any_of(part.inputs, test); };
  ImportOptions& sizes = options.import;
  std::erase_if(sizes.shapes, [&](const auto& shape) {
    return !any_input([&](const HostValue* input) { return input->name == shape.first; });
  });
  const auto is_inner = [&](const HostValue* input) {
    return std::ranges::count(graph.inputs, input->name, &HostValue::name) == 0;
  };
  // An inner value may bear the name of a size that it doesn't have.
  std::erase_if(sizes.dims, [&](const auto& dim) {
    const auto has_it = [&](const HostValue* input) { return has_axis(*input, dim.first); };
    return !any_input(has_it) ||
           any_input([&](const HostValue* input) { return is_inner(input) && has_it(input); });
  });
  const auto has_batch = [](const HostValue* input) {
    return input->shape && !input->shape->empty() && input->shape->front().size < 0;
  };
  if (any_input(is_inner) || !any_input(has_batch)) sizes.batch.reset();
  return options;
}

void warn_of_unknown_names(const HostGraph& graph, const ImportOptions& sizes,
                           const OrtLogger* logger) {
  const auto warn = [&](std::string_view option, std::string_view kind, const std::string& name) {
    log(logger, ORT_LOGGING_LEVEL_WARNING,
        fmt::format("{}: the model has no {} named '{}'", option, kind, name));
  };
  for (const auto& [name, shape] : sizes.shapes) {
    if (std::ranges::count(graph.inputs, name, &HostValue::name) == 0)
      warn("shapes", "input", name);
  }
  for (const auto& [name, size] : sizes.dims) {
    if (std::ranges::none_of(graph.inputs, [&](auto& input) { return has_axis(input, name); }))
      warn("dims", "size", name);
  }
}

// The importer's messages name the node at fault.
const HostNode* node_named_in(std::string_view message, const Part& part) {
  const auto found = std::ranges::find_if(part.nodes, [&](const HostNode* node) {
    return message.find(fmt::format("node '{}' ({}", node->name, node->type)) != message.npos ||
           message.find(fmt::format("node '{}' ({}.{}", node->name, node->domain, node->type)) !=
               message.npos;
  });
  return found == part.nodes.end() ? nullptr : *found;
}

}  // namespace

std::vector<Claim> compile_claims(const HostGraph& graph, const Settings& settings,
                                  const OrtLogger* logger) {
  warn_of_unknown_names(graph, settings.options.import, logger);
  NodeSet supported = supported_nodes(graph, read_onnx_operators(settings.uses_cache));
  // A part's ports follow from its nodes, so it is the same in each round that has it.
  std::map<std::vector<const HostNode*>, std::shared_ptr<Variants>> compiled;
  int refusals = 0;
  const auto compiles = [&](const Part& part) {
    if (compiled.contains(part.nodes)) return true;
    try {
      const auto variants = std::make_shared<Variants>(write_model(graph, part),
                                                       options_for(graph, part, settings.options),
                                                       settings.uses_cache);
      for (const HostValue* output : part.outputs) variants->place_of(*output);
      compiled[part.nodes] = variants;
      return true;
    } catch (const std::exception& error) {
      const HostNode* culprit =
          ++refusals <= most_single_refusals ? node_named_in(error.what(), part) : nullptr;
      const auto left = culprit ? std::vector{culprit} : part.nodes;
      for (const HostNode* node : left) supported.erase(node);
      log(logger, ORT_LOGGING_LEVEL_WARNING,
          fmt::format("graphweld leaves {} to ONNX Runtime: {}",
                      left.size() == 1 ? "a node" : fmt::format("{} nodes", left.size()),
                      error.what()));
      return false;
    }
  };
  std::vector<Part> parts = partition(graph, supported);
  while (!std::ranges::all_of(parts, compiles)) parts = partition(graph, supported);

  std::vector<Claim> claims;
  for (const Part& part : parts) claims.push_back({part, compiled.at(part.nodes)});
  return claims;
}

}  // namespace gw::provider
