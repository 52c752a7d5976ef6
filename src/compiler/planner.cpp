#include "compiler/planner.h"

#include <algorithm>
#include <set>

#include "base/error.h"
#include "base/random_key.h"
#include "fusion/group.h"

namespace gw {

namespace {

Call::Routine routine_of(Value call) {
  if (const auto* sort = call.as<Sort>())
    return sort->descending ? Call::Routine::SortDescending : Call::Routine::SortAscending;
  if (call.as<Suppress>()) return Call::Routine::Suppress;
  if (const auto* fourier = call.as<Fourier>())
    return fourier->inverse ? Call::Routine::InverseFourier : Call::Routine::Fourier;
  if (call.as<Scatter>()) return Call::Routine::Scatter;
  if (call.as<ReadSize>()) return Call::Routine::ReadSize;
  return call.as<If>() ? Call::Routine::If : Call::Routine::Loop;
}

}  // namespace

std::string Library::add_function(const std::string& name, std::string mlir, int threads) {
  const auto [known, is_new] = symbols_.try_emplace(mlir, name);
  if (is_new) functions.push_back({name, std::move(mlir), threads});
  return known->second;
}

int Library::add_weight(PackedWeight weight) {
  const auto [known, is_new] = weight_numbers_.try_emplace(weight.key, weights.size());
  if (is_new) {
    weights.push_back({weight.bytes, std::move(weight.write)});
    weight_keys.push_back(std::move(weight.key));
  }
  return known->second;
}

void Library::forget_functions() {
  functions.clear();
  symbols_.clear();
  launches_ = 0;
}

std::string Library::next_launch_name(const std::string& kind) {
  return fmt::format("{}_{}", kind, launches_++);
}

std::string Library::mlir_listing() const {
  std::string listing;
  for (const Function& function : functions)
    listing += fmt::format("module @{} {{\n{}}}\n\n", function.symbol, function.mlir);
  return listing;
}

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

Planner::Planner(const Graph& graph, const FusedGraph& fused, Library& library)
    : fused_(fused), library_(library) {
  for (const Value input : graph.inputs())
    plan.inputs.push_back({input.as<Input>()->name, input.dtype(), input.shape()});
  plan.takes_random_key = !plan.inputs.empty() && plan.inputs.back().name == random_key_name;
  if (plan.takes_random_key) plan.inputs.pop_back();
  for (const auto& [name, value] : graph.outputs())
    plan.outputs.push_back({name, value.dtype(), value.shape()});
  for (const Value value : graph.values()) {
    if (is_view(value) || value.as<Constant>()) continue;
    computing_sources_.insert(value.sources().begin(), value.sources().end());
  }
  plan.metadata = graph.metadata;
  plan.requirements = graph.requirements();
  for (const Refusal& refusal : fused.refusals)
    plan.declined.push_back({source_names(refusal.values), refusal.reason});
  for (size_t storage = 0; storage < fused.storages.size(); ++storage) {
    const Storage::Kind kind = fused.storages[storage].kind;
    if (kind == Storage::Kind::Input || kind == Storage::Kind::Output)
      buffer_for(static_cast<int>(storage));
  }
}

Launch& Planner::start_launch(const Kernel& kernel) {
  members.push_back(kernel.members);
  std::vector<LaunchResult>& stored = results.emplace_back();
  for (const auto& [value, place] : kernel.results)
    stored.push_back({value, buffer_for(place.storage), place.offset, place.strides,
                      fused_.storages[place.storage].dtype});
  return plan.launches.emplace_back(Launch{.name = library_.next_launch_name(kernel.kind),
                                           .kind = kernel.kind,
                                           .nodes = source_names(kernel.members),
                                           .flops = kernel.flops,
                                           .bytes = kernel.bytes});
}

void Planner::add_launch(const Kernel& kernel, KernelCode code) {
  Launch& launch = start_launch(kernel);
  launch.function = library_.add_function(launch.name, std::move(code.mlir), code.threads);
  for (Function& function : code.shared)
    library_.add_function(function.symbol, std::move(function.mlir), function.threads);
  launch.sizes = std::move(code.sizes);
  launch.tasks = code.tasks;
  launch.scratch_bytes = code.scratch_bytes;
  launch.threads = code.threads;
  launch.shared_bytes = code.shared_bytes;
  launch.has_size_table = code.has_size_table;
  launch.grid = std::move(code.grid);
  for (auto& buffer : code.buffers) {
    launch.buffers.push_back(
        std::visit([&](auto& source) { return buffer_for(std::move(source)); }, buffer));
  }
}

void Planner::add_call(const Kernel& kernel, const CallStage& stage, std::vector<Plan> bodies) {
  Launch& launch = start_launch(kernel);
  for (const int storage : stage.storages) launch.buffers.push_back(buffer_for(storage));

  const Value value = stage.call;
  Call& call = launch.call.emplace(Call{.routine = routine_of(value),
                                        .defines = symbols_defined_by(value.op()),
                                        .bodies = std::move(bodies)});
  const std::string name = launch.nodes.empty() ? launch.name : launch.nodes.front();
  for (const Value operand : value.operands())
    call.operands.push_back({name, operand.dtype(), operand.shape()});
  const Control* control = control_of(value.op());
  for (const Type& type : control ? control->results : std::vector{value.type()})
    call.results.push_back({name, type.dtype, type.shape});
  if (const auto* loop = value.as<Loop>()) {
    call.carried = loop->carried;
    call.joined = loop->joined;
  }
  if (const auto* scatter = value.as<Scatter>()) call.axis = scatter->axis;
  for (const Plan& body : call.bodies)
    plan.declined.insert(plan.declined.end(), body.declined.begin(), body.declined.end());
}

int Planner::add_buffer(Buffer buffer) {
  plan.buffers.push_back(std::move(buffer));
  return static_cast<int>(plan.buffers.size()) - 1;
}

int Planner::buffer_for(int storage) {
  if (const auto known = storage_buffers_.find(storage); known != storage_buffers_.end())
    return known->second;
  const Storage& source = fused_.storages[storage];
  if (source.kind == Storage::Kind::Constant) {
    const auto write = [tensor = source.constant](std::span<std::byte> to) {
      std::copy_n(tensor.data(), to.size(), to.data());
    };
    return buffer_for(
        PackedWeight{identity_of(source.constant), source.constant.byte_size(), write});
  }
  const Buffer::Kind kind = source.kind == Storage::Kind::Input    ? Buffer::Kind::Input
                            : source.kind == Storage::Kind::Output ? Buffer::Kind::Output
                                                                   : Buffer::Kind::Temporary;
  return storage_buffers_[storage] = add_buffer(
             {kind, source.index, source.count * byte_width(source.dtype), source.dtype});
}

int Planner::buffer_for(PackedWeight weight) {
  const size_t bytes = weight.bytes;
  const int number = library_.add_weight(std::move(weight));
  const auto [known, is_new] = weight_buffers_.try_emplace(number);
  if (is_new) known->second = add_buffer({Buffer::Kind::Weight, number, bytes});
  return known->second;
}

}  // namespace gw
