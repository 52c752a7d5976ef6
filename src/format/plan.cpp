#include "format/plan.h"

#include <algorithm>

namespace gw {

const std::string* TensorInfo::axis_name(size_t axis) const {
  const bool is_named = axis < axis_names.size() && !axis_names[axis].empty();
  return is_named ? &axis_names[axis] : shape[axis].as_symbol();
}

Shape TensorInfo::named_shape() const {
  Shape named = shape;
  for (size_t axis = 0; axis < shape.size(); ++axis) {
    if (shape[axis].as_symbol()) named[axis] = Size::symbol(*axis_name(axis));
  }
  return named;
}

std::span<const TensorInfo> Plan::public_inputs() const {
  return std::span(inputs).first(inputs.size() - port_count(states));
}

std::span<const TensorInfo> Plan::public_outputs() const {
  return std::span(outputs).first(outputs.size() - port_count(states));
}

std::vector<TensorInfo> Plan::state_ports() const { return gw::state_ports(states, inputs); }

std::vector<TensorInfo> state_ports(std::span<const State> states,
                                    std::span<const TensorInfo> inputs) {
  const auto own = inputs.last(port_count(states)).first(states.size());
  std::vector<TensorInfo> ports(own.begin(), own.end());
  for (size_t index = 0; index < states.size(); ++index) {
    if (states[index].update == State::Update::Append) ports[index].shape.pop_back();
  }
  return ports;
}

void name_axes(const AxisNames& names, std::vector<TensorInfo>& inputs,
               std::vector<TensorInfo>& outputs) {
  std::map<Size, std::string, FormOrder> by_size;
  for (TensorInfo& input : inputs) {
    if (const auto found = names.find(input.name); found != names.end())
      input.axis_names = found->second;
    for (size_t axis = 0; axis < input.shape.size(); ++axis) {
      if (input.shape[axis].as_symbol()) by_size.emplace(input.shape[axis], *input.axis_name(axis));
    }
  }
  for (TensorInfo& output : outputs) {
    output.axis_names.clear();
    for (const Size& size : output.shape)
      output.axis_names.push_back(by_size.contains(size) ? by_size.at(size) : "");
  }
}

Shape sizes_in(const Launch& launch) {
  Shape sizes = launch.sizes;
  sizes.insert(sizes.end(), {launch.tasks, launch.scratch_bytes, launch.flops, launch.bytes});
  if (const std::optional<Grid>& grid = launch.grid)
    sizes.insert(sizes.end(), {grid->cells, grid->least_blocks, grid->most_blocks, grid->panels});
  for (const Alternative& other : launch.alternatives) {
    sizes.insert(sizes.end(), other.sizes.begin(), other.sizes.end());
    sizes.push_back(other.tasks);
  }
  if (!launch.call) return sizes;
  for (const auto* ports : {&launch.call->operands, &launch.call->results}) {
    for (const TensorInfo& port : *ports) std::ranges::copy(port.shape, std::back_inserter(sizes));
  }
  return sizes;
}

Shape sizes_in(const Plan& plan) {
  Shape sizes;
  const auto add = [&](const Shape& more) { sizes.insert(sizes.end(), more.begin(), more.end()); };
  const auto add_ports = [&](const std::vector<TensorInfo>& ports) {
    for (const TensorInfo& port : ports) add(port.shape);
  };
  add_ports(plan.inputs);
  add_ports(plan.outputs);
  for (const Requirement& requirement : plan.requirements) add({requirement.lhs, requirement.rhs});
  for (const State& state : plan.states) {
    add(state.first);
    sizes.push_back(state.room);
  }
  for (const Buffer& buffer : plan.buffers) sizes.push_back(buffer.bytes);
  for (const Launch& launch : plan.launches) add(sizes_in(launch));
  return sizes;
}

void for_each_launch(const Plan& plan, const std::function<void(const Launch&)>& visit) {
  for (const Launch& launch : plan.launches) {
    visit(launch);
    if (!launch.call) continue;
    for (const Plan& body : launch.call->bodies) for_each_launch(body, visit);
  }
}

void for_each_launch(Plan& plan, const std::function<void(Launch&)>& visit) {
  for (Launch& launch : plan.launches) {
    visit(launch);
    if (!launch.call) continue;
    for (Plan& body : launch.call->bodies) for_each_launch(body, visit);
  }
}

void swap_in(Launch& launch, size_t alternative) {
  Alternative& other = launch.alternatives.at(alternative);
  std::swap(launch.function, other.function);
  std::swap(launch.buffers, other.buffers);
  std::swap(launch.sizes, other.sizes);
  std::swap(launch.tasks, other.tasks);
  std::swap(launch.threads, other.threads);
  std::swap(launch.shared_bytes, other.shared_bytes);
  std::swap(launch.has_size_table, other.has_size_table);
  std::swap(launch.schedule, other.schedule);
}

}  // namespace gw
