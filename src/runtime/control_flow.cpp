#include "runtime/control_flow.h"

#include <algorithm>

#include "base/checked.h"

namespace gw {
namespace {

size_t byte_size(const TensorInfo& info, const Dims& dims) {
  return checked_mul(element_count(dims), byte_width(info.dtype));
}

void expect_sizes(std::string_view role, const TensorInfo& info, const Dims& dims,
                  const Bindings& bindings) {
  const auto agree = [&](const Size& size, int64_t dim) { return evaluate(size, bindings) == dim; };
  if (std::ranges::equal(info.shape, dims, agree)) return;
  fail("{} '{}': expected the shape {}, but found {}", role, info.name,
       to_string(to_shape(evaluate(info.shape, bindings))), to_string(to_shape(dims)));
}

// Binds the symbols among `shape` that have no value yet.
void bind_new_sizes(const Shape& shape, const Dims& dims, Bindings& bindings) {
  for (size_t axis = 0; axis < shape.size(); ++axis) {
    if (const std::string* symbol = shape[axis].as_symbol()) bindings.emplace(*symbol, dims[axis]);
  }
}

}  // namespace

ControlFlow::ControlFlow(Resources& resources, const Launch& launch)
    : resources_(resources),
      device_(*resources.device),
      launch_(launch),
      call_(*launch.call),
      arguments_(call_.operands.size() - 1),
      outputs_(call_.bodies[0].outputs.size()),
      earlier_outputs_(outputs_.size()),
      stacks_(call_.routine == Call::Routine::Loop ? call_.results.size() - call_.carried : 0),
      results_(call_.results.size()) {
  for (const Plan& body : call_.bodies) bodies_.emplace_back(resources, body);
}

void ControlFlow::forget_sizes() {
  operand_dims_.clear();
  for (Body& body : bodies_) body.bound_for.reset();
}

void ControlFlow::run_body(Body& body, const Bindings& outer, std::vector<Owned>& outputs) {
  const Plan& plan = body.execution.plan();
  if (!body.bound_for || !std::ranges::equal(*body.bound_for, arguments_, {}, {}, &View::dims)) {
    body.bound_for.reset();
    Bindings bindings = outer;
    std::vector<Dims> dims;
    for (size_t i = 0; i < arguments_.size(); ++i)
      bind_new_sizes(plan.inputs[i].shape, dims.emplace_back(arguments_[i].dims), bindings);
    // The body's requirements come first, as they say more of what is wrong.
    body.execution.bind(std::move(bindings));
    for (size_t i = 0; i < arguments_.size(); ++i)
      expect_sizes("the body's input", plan.inputs[i], dims[i], body.execution.bindings());
    body.bound_for = std::move(dims);
  }
  for (size_t i = 0; i < arguments_.size(); ++i) body.execution.set_input(i, arguments_[i].address);
  const auto place_output = [&](size_t index, const Dims& dims) {
    Owned& output = outputs[index];
    output.dims = dims;
    output.bytes = byte_size(plan.outputs[index], dims);
    return output.memory.extend(device_, output.bytes);
  };
  body.execution.run(std::ref(place_output));  // A copy would be allocated.
}

// With no trips, a size that only the body could give is 0.
void ControlFlow::start_stacks(const Bindings& outer) {
  for (size_t i = 0; i < stacks_.size(); ++i) {
    const Shape& shape = call_.results[call_.carried + i].shape;
    stacks_[i].bytes = 0;
    stacks_[i].dims.assign(shape.size(), 0);
    for (size_t axis = 1; axis < shape.size(); ++axis) {
      const std::string* symbol = shape[axis].as_symbol();
      if (!symbol || std::ranges::count(call_.defines, *symbol) == 0)
        stacks_[i].dims[axis] = evaluate(shape[axis], outer);
    }
  }
}

void ControlFlow::push_on_stacks(std::span<const Owned> slices) {
  for (size_t i = 0; i < stacks_.size(); ++i) {
    Owned& stack = stacks_[i];
    const bool is_joined = i + call_.joined >= stacks_.size();
    const auto row = std::span(slices[i].dims).subspan(is_joined ? 1 : 0);
    if (stack.dims[0] == 0) std::ranges::copy(row, stack.dims.begin() + 1);
    stack.dims[0] += is_joined ? slices[i].dims[0] : 1;
    if (!std::ranges::equal(row, std::span(stack.dims).subspan(1))) {
      fail("the values that a loop stacks into '{}' change their sizes",
           call_.results[call_.carried + i].name);
    }
    const Address start = stack.memory.extend(device_, stack.bytes + slices[i].bytes, stack.bytes);
    device_.copy(slices[i].memory.address(), start + static_cast<int64_t>(stack.bytes),
                 slices[i].bytes);
    stack.bytes += slices[i].bytes;
  }
}

void ControlFlow::run_loop(int64_t most_trips, const Bindings& outer) {
  bool go_on = device_.read<uint8_t>(arguments_[0].address) != 0;
  start_stacks(outer);
  for (int64_t trip = 0; go_on && trip < most_trips; ++trip) {
    resources_.stop_if_cancelled();
    arguments_[0].address = device_.send(&trip, sizeof(trip), trip_);
    std::swap(outputs_, earlier_outputs_);
    run_body(bodies_[0], outer, outputs_);
    go_on = device_.read<uint8_t>(outputs_[0].memory.address()) != 0;
    for (int i = 1; i <= call_.carried; ++i) {
      arguments_[i].dims = outputs_[i].dims;
      arguments_[i].address = outputs_[i].memory.address();
    }
    push_on_stacks(std::span(outputs_).subspan(1 + call_.carried));
  }
  std::copy_n(arguments_.begin() + 1, call_.carried, results_.begin());
  for (size_t i = 0; i < stacks_.size(); ++i)
    results_[call_.carried + i] = {stacks_[i].dims, stacks_[i].memory.address()};
}

std::span<const int64_t> ControlFlow::run(std::span<const Address> buffers, const Bindings& outer) {
  const auto operand = [&](size_t position) { return buffers[launch_.buffers[position]]; };
  for (size_t i = operand_dims_.size(); i < call_.operands.size(); ++i)
    operand_dims_.push_back(evaluate(call_.operands[i].shape, outer));
  for (size_t i = 0; i < arguments_.size(); ++i) {
    arguments_[i].dims = operand_dims_[i + 1];
    arguments_[i].address = operand(i + 1);
  }
  if (call_.routine == Call::Routine::Loop) {
    run_loop(device_.read<int64_t>(operand(0)), outer);
  } else {
    run_body(bodies_[device_.read<uint8_t>(operand(0)) != 0 ? 0 : 1], outer, outputs_);
    for (size_t i = 0; i < results_.size(); ++i)
      results_[i] = {outputs_[i].dims, outputs_[i].memory.address()};
  }

  defined_.clear();
  if (call_.defines.empty()) return defined_;
  Bindings found;
  for (size_t i = 0; i < results_.size(); ++i)
    bind_new_sizes(call_.results[i].shape, results_[i].dims, found);
  for (const std::string& symbol : call_.defines) defined_.push_back(found.at(symbol));
  return defined_;
}

void ControlFlow::copy_result(size_t index, const Bindings& bindings, Address to) const {
  const TensorInfo& info = call_.results[index];
  const View& result = results_[index];
  expect_sizes("the result", info, result.dims, bindings);
  device_.copy(result.address, to, byte_size(info, result.dims));
}

}  // namespace gw
