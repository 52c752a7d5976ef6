#include "compiler/planner.h"

#include <algorithm>
#include <set>

#include "base/error.h"
#include "fusion/group.h"

namespace gw {

std::vector<std::string> Planner::source_names(const std::vector<Value>& values) const {
  std::vector<std::string> names;
  std::set<std::string_view> seen;
  for (const Value value : values) {
    if (value.as<Input>() || viewed(value).as<Constant>()) continue;
    for (const std::string& name : value.sources()) {
      // A broadcast that an operator implied may be shared with operators in other kernels.
      if (is_view(value) && computing_sources_.contains(name)) continue;
      if (seen.insert(name).second) names.push_back(name);
    }
  }
  return names;
}

Planner::Planner(const Schedule& schedule, Compilation& compilation)
    : schedule_(schedule), compilation_(compilation), plan_(compilation.package.plan) {
  const Graph& graph = compilation.optimised;
  for (const Value input : graph.inputs())
    plan_.inputs.push_back({input.as<Input>()->name, input.dtype(), input.shape()});
  for (const auto& [name, value] : graph.outputs())
    plan_.outputs.push_back({name, value.dtype(), value.shape()});
  for (const Value value : graph.values()) {
    if (is_view(value) || value.as<Constant>()) continue;
    computing_sources_.insert(value.sources().begin(), value.sources().end());
  }
  plan_.metadata = graph.metadata;
  plan_.requirements = graph.requirements();
  for (const Refusal& refusal : schedule.refusals)
    plan_.declined.push_back({source_names(refusal.values), refusal.reason});
  for (size_t storage = 0; storage < schedule.storages.size(); ++storage) {
    const Storage::Kind kind = schedule.storages[storage].kind;
    if (kind == Storage::Kind::Input || kind == Storage::Kind::Output)
      buffer_for(static_cast<int>(storage));
  }
}

void Planner::add_launch(const Kernel& kernel, KernelCode code) {
  const std::string name = fmt::format("{}_{}", kernel.kind, plan_.launches.size());
  const auto [known, is_new] = symbols_.try_emplace(code.mlir, name);
  if (is_new) functions_.push_back({name, std::move(code.mlir)});

  Launch launch{.function = known->second,
                .sizes = std::move(code.sizes),
                .tasks = code.tasks,
                .scratch_bytes = code.scratch_bytes,
                .name = name,
                .kind = kernel.kind,
                .nodes = source_names(kernel.members),
                .flops = kernel.flops,
                .bytes = kernel.bytes};
  for (auto& buffer : code.buffers) {
    launch.buffers.push_back(
        std::visit([&](auto& source) { return buffer_for(std::move(source)); }, buffer));
  }
  plan_.launches.push_back(std::move(launch));

  compilation_.members.push_back(kernel.members);
  std::vector<LaunchResult>& results = compilation_.results.emplace_back();
  for (const auto& [value, place] : kernel.results) {
    results.push_back({value, buffer_for(place.storage), place.offset, place.strides});
  }
}

std::string Planner::mlir_listing() const {
  std::string listing;
  for (const Function& function : functions_)
    listing += fmt::format("module @{} {{\n{}}}\n\n", function.symbol, function.mlir);
  return listing;
}

int Planner::add_buffer(Buffer buffer) {
  plan_.buffers.push_back(std::move(buffer));
  return static_cast<int>(plan_.buffers.size()) - 1;
}

int Planner::buffer_for(int storage) {
  if (const auto known = storage_buffers_.find(storage); known != storage_buffers_.end())
    return known->second;
  const Storage& source = schedule_.storages[storage];
  if (source.kind == Storage::Kind::Constant) {
    const auto write = [tensor = source.constant](std::span<std::byte> to) {
      std::copy_n(tensor.data(), to.size(), to.data());
    };
    return buffer_for(PackedWeight{fmt::format("{}", storage), source.constant.byte_size(), write});
  }
  const Buffer::Kind kind = source.kind == Storage::Kind::Input    ? Buffer::Kind::Input
                            : source.kind == Storage::Kind::Output ? Buffer::Kind::Output
                                                                   : Buffer::Kind::Temporary;
  return storage_buffers_[storage] =
             add_buffer({kind, source.index, source.count * byte_width(source.dtype)});
}

int Planner::buffer_for(PackedWeight weight) {
  const auto [known, is_new] = weight_buffers_.try_emplace(weight.key);
  if (is_new) {
    std::vector<Weight>& weights = compilation_.package.weights;
    known->second =
        add_buffer({Buffer::Kind::Weight, static_cast<int>(weights.size()), weight.bytes});
    weights.push_back({weight.bytes, std::move(weight.write)});
  }
  return known->second;
}

}  // namespace gw
