#include "runtime/context.h"

#include <fmt/format.h>

#include <algorithm>
#include <memory>

#include "base/checked.h"
#include "runtime/arena.h"
#include "runtime/float_mode.h"

namespace gw {
namespace {

const TensorInfo& port_at(const std::vector<TensorInfo>& ports, size_t index,
                          std::string_view role) {
  if (index >= ports.size()) {
    fail("there is no {0} number {1}: the model's {0}s are: {2}", role, index, describe(ports));
  }
  return ports[index];
}

size_t byte_size(DType dtype, std::span<const int64_t> dims) {
  return checked_mul(element_count(dims), byte_width(dtype));
}

void check_alignment(const TensorInfo& port, const void* data, std::string_view role) {
  if (reinterpret_cast<uintptr_t>(data) % byte_width(port.dtype) != 0) {
    fail("{} '{}': expected memory aligned to {} bytes, but found the address {}", role, port.name,
         byte_width(port.dtype), data);
  }
}

bool overlap(std::span<const std::byte> lhs, std::span<const std::byte> rhs) {
  const std::less<> before;
  return !lhs.empty() && !rhs.empty() && before(lhs.data(), rhs.data() + rhs.size()) &&
         before(rhs.data(), lhs.data() + lhs.size());
}

}  // namespace

Context::Context(Program program)
    : program_(std::move(program)),
      inputs_(program_.plan().inputs.size()),
      outputs_(program_.plan().outputs.size()),
      addresses_(program_.plan().buffers.size()),
      steps_(program_.plan().launches.size()),
      team_(program_.threads(), program_.worker_limit()) {}

void Context::set_input(size_t index, DType dtype, std::span<const int64_t> dims,
                        const void* data) {
  const TensorInfo& info = port_at(program_.plan().inputs, index, "input");
  check_input(info, dtype, dims);
  check_alignment(info, data, "input");
  const size_t bytes = byte_size(dtype, dims);
  if (!data && bytes > 0) fail("input '{}': expected {} bytes, but found null", info.name, bytes);
  InputSlot& input = inputs_[index];
  if (!std::ranges::equal(input.dims, dims)) {
    is_prepared_ = false;
    input.dims.assign(dims.begin(), dims.end());
  }
  input.memory = {static_cast<const std::byte*>(data), bytes};
  input.is_set = true;
}

void Context::set_input(size_t index, const Tensor& tensor) {
  set_input(index, tensor.dtype(), tensor.dims(), tensor.data());
  inputs_[index].keep_alive = tensor;
}

void Context::set_input(std::string_view name, const Tensor& tensor) {
  set_input(find_port(program_.plan().inputs, name, "input"), tensor);
}

void Context::set_inputs(const NamedTensors& tensors) {
  for (const auto& [name, tensor] : tensors) set_input(name, tensor);
}

void Context::set_output(size_t index, void* data, size_t capacity_bytes) {
  check_alignment(port_at(program_.plan().outputs, index, "output"), data, "output");
  outputs_[index].callers = {static_cast<std::byte*>(data), data ? capacity_bytes : 0};
  has_results_ = false;
}

void Context::prepare() {
  if (is_prepared_) return;
  has_results_ = false;
  bind_sizes();
  plan_memory();
  is_prepared_ = true;
}

void Context::bind_sizes() {
  const Plan& plan = program_.plan();
  SizeBinder binder;
  for (size_t index = 0; index < inputs_.size(); ++index) {
    if (!inputs_[index].is_set) fail_missing_input(plan.inputs[index]);
    binder.bind(plan.inputs[index], inputs_[index].dims);
  }
  bindings_ = binder.bindings();
  for (const Requirement& requirement : plan.requirements) check(requirement, bindings_);
  for (size_t index = 0; index < outputs_.size(); ++index) {
    OutputSlot& output = outputs_[index];
    output.dims = evaluate(plan.outputs[index].shape, bindings_);
    output.bytes = byte_size(plan.outputs[index].dtype, output.dims);
  }
}

void Context::plan_memory() {
  const Plan& plan = program_.plan();
  const ArenaLayout layout = plan_arena(plan, bindings_);
  const size_t bytes =
      checked_add(layout.bytes, checked_mul(layout.scratch_bytes, program_.threads()));
  if (bytes > arena_.bytes().size()) arena_ = Pages(bytes);
  std::byte* arena = arena_.bytes().data();

  for (size_t index = 0; index < plan.buffers.size(); ++index) {
    const Buffer& buffer = plan.buffers[index];
    if (buffer.kind == Buffer::Kind::Temporary) addresses_[index] = arena + layout.offsets[index];
    if (buffer.kind == Buffer::Kind::Weight) {
      addresses_[index] = const_cast<std::byte*>(program_.file().weights[buffer.index].data());
    }
  }
  for (size_t index = 0; index < steps_.size(); ++index) {
    const Launch& launch = plan.launches[index];
    Step& step = steps_[index];
    step.buffers.resize(launch.buffers.size());
    step.sizes = evaluate(launch.sizes, bindings_);
    step.call = {.function = program_.function(index),
                 .buffers = step.buffers.data(),
                 .sizes = step.sizes.data(),
                 .tasks = evaluate(launch.tasks, bindings_),
                 .scratch = arena + layout.bytes,
                 .scratch_stride = static_cast<size_t>(layout.scratch_bytes)};
  }
}

void Context::check_callers_output(size_t index) const {
  const Plan& plan = program_.plan();
  const TensorInfo& info = plan.outputs[index];
  const OutputSlot& output = outputs_[index];
  if (output.callers.size() < output.bytes) {
    fail("output '{}': {} needs {} bytes, but the buffer has {}", info.name,
         describe_type(info.dtype, to_shape(output.dims)), output.bytes, output.callers.size());
  }
  const auto written = output.callers.first(output.bytes);
  for (size_t other = 0; other < inputs_.size(); ++other) {
    if (overlap(written, inputs_[other].memory)) {
      fail("output '{}': its buffer overlaps input '{}'", info.name, plan.inputs[other].name);
    }
  }
  for (size_t other = 0; other < index; ++other) {
    const OutputSlot& earlier = outputs_[other];
    if (earlier.callers.data() && overlap(written, earlier.callers.first(earlier.bytes))) {
      fail("output '{}': its buffer overlaps output '{}'", info.name, plan.outputs[other].name);
    }
  }
}

void* Context::output_address(size_t index) {
  OutputSlot& output = outputs_[index];
  if (output.callers.data()) return output.callers.data();
  // A result of the last run may have come back as an input, as a recurrent model's state does.
  const auto is_being_read = [&](const Tensor& tensor) {
    return std::ranges::any_of(inputs_, [&](const InputSlot& input) {
      return overlap({tensor.data(), tensor.byte_size()}, input.memory);
    });
  };
  if (output.owned && is_being_read(*output.owned)) std::swap(output.owned, output.previous);
  if (!output.owned || output.owned->dims() != output.dims || is_being_read(*output.owned)) {
    output.owned = Tensor(program_.plan().outputs[index].dtype, output.dims);
  }
  return output.owned->mutable_data();
}

void Context::place_inputs_and_outputs() {
  for (size_t index = 0; index < outputs_.size(); ++index) {
    if (outputs_[index].callers.data()) check_callers_output(index);
    outputs_[index].address = output_address(index);
  }
  const std::vector<Buffer>& buffers = program_.plan().buffers;
  for (size_t index = 0; index < buffers.size(); ++index) {
    const Buffer& buffer = buffers[index];
    if (buffer.kind == Buffer::Kind::Output) addresses_[index] = outputs_[buffer.index].address;
    if (buffer.kind == Buffer::Kind::Input) {
      addresses_[index] = const_cast<std::byte*>(inputs_[buffer.index].memory.data());
    }
  }
}

void Context::launch(size_t index) {
  if (cancelled_.load(std::memory_order_relaxed)) throw Cancelled("the run was cancelled");
  const Launch& launch = program_.plan().launches[index];
  Step& step = steps_[index];
  // Writing only what changed leaves the table in the workers' caches.
  for (size_t position = 0; position < launch.buffers.size(); ++position) {
    void* address = addresses_[launch.buffers[position]];
    if (step.buffers[position] != address) step.buffers[position] = address;
  }
  const KernelStatus status = team_.run(step.call);
  if (status == KernelStatus::Ok) return;
  if (status != KernelStatus::IndexOutOfRange) {
    fail_internally("the kernel {} returned the status {}", launch.name, static_cast<int>(status));
  }
  fail("an index is out of range in the node{} '{}'", launch.nodes.size() == 1 ? "" : "s",
       fmt::join(launch.nodes, "', '"));
}

void Context::run(const LaunchObserver& after_each_launch) {
  using Clock = std::chrono::steady_clock;
  cancelled_.store(false, std::memory_order_relaxed);
  has_results_ = false;
  prepare();
  place_inputs_and_outputs();
  const KernelFloatMode mode;
  const auto disband = [](Team* team) { team->disband(); };
  const std::unique_ptr<Team, decltype(disband)> until_the_run_ends(&team_, disband);
  for (size_t index = 0; index < steps_.size(); ++index) {
    const auto start = after_each_launch ? Clock::now() : Clock::time_point();
    launch(index);
    if (after_each_launch) after_each_launch({index, Clock::now() - start, addresses_});
  }
  has_results_ = true;
}

const Dims& Context::output_dims(size_t index) const {
  const TensorInfo& info = port_at(program_.plan().outputs, index, "output");
  if (!is_prepared_ && !has_results_) fail("output '{}' has no shape before a run", info.name);
  return outputs_[index].dims;
}

const void* Context::output_data(size_t index) const {
  const TensorInfo& info = port_at(program_.plan().outputs, index, "output");
  if (!has_results_) fail("output '{}' has no value until a run succeeds", info.name);
  return outputs_[index].address;
}

Tensor Context::output(size_t index) const {
  const void* data = output_data(index);
  const OutputSlot& output = outputs_[index];
  if (output.owned && !output.callers.data()) return *output.owned;
  return {program_.plan().outputs[index].dtype, output.dims, data, nullptr};
}

std::vector<Tensor> Context::outputs() const {
  std::vector<Tensor> tensors;
  tensors.reserve(outputs_.size());
  for (size_t index = 0; index < outputs_.size(); ++index) tensors.push_back(output(index));
  return tensors;
}

std::vector<Tensor> run(const Program& program, const NamedTensors& inputs) {
  Context context(program);
  context.set_inputs(inputs);
  context.run();
  return context.outputs();
}

}  // namespace gw
