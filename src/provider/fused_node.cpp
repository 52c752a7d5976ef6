#include "provider/fused_node.h"

#include <algorithm>
#include <chrono>

#include "provider/host_pool.h"
#include "runtime/worker.h"

namespace gw::provider {
namespace {

// Putting ONNX Runtime's workers to sleep and waking them would cost a shorter run too much.
constexpr auto long_run = std::chrono::microseconds(300);

bool overlaps_any(std::span<const std::byte> memory, std::span<const TensorView> inputs) {
  const std::less<> before;
  return std::ranges::any_of(inputs, [&](const TensorView& input) {
    return before(memory.data(), input.bytes.data() + input.bytes.size()) &&
           before(input.bytes.data(), memory.data() + memory.size());
  });
}

// ONNX Runtime allocates it, unless the caller has bound memory to it.
std::span<std::byte> output_memory(OrtKernelContext* call, size_t index, DType dtype,
                                   const Dims& dims) {
  auto* value =
      ask<OrtValue*>(ort().KernelContext_GetOutput, call, index, dims.data(), dims.size());
  ensure(value != nullptr, "ONNX Runtime has no place for an output");
  const auto bytes = ask<size_t>(ort().GetTensorSizeInBytes, value);
  ensure(bytes == element_count(dims) * byte_width(dtype), "an output has the wrong size");
  return {static_cast<std::byte*>(ask<void*>(ort().GetTensorMutableData, value)), bytes};
}

}  // namespace

FusedNode::FusedNode(const HostNode& node, std::shared_ptr<Variants> variants, const Manner& manner)
    : OrtNodeComputeInfo{}, variants_(std::move(variants)), manner_(manner) {
  const Plan& plan = variants_->first().plan();
  for (const TensorInfo& input : plan.inputs) {
    const auto found = std::ranges::find(node.inputs, input.name, &HostValue::name);
    if (found == node.inputs.end()) fail("node '{}' lacks the input '{}'", node.name, input.name);
    input_places_.push_back(found - node.inputs.begin());
  }
  for (const HostValue& output : node.outputs)
    output_places_.push_back(variants_->place_of(output));

  ort_version_supported = api_version;
  CreateState = [](OrtNodeComputeInfo* self, OrtNodeComputeContext*, void** state) -> OrtStatus* {
    *state = self;
    return nullptr;
  };
  Compute = [](OrtNodeComputeInfo* self, void*, OrtKernelContext* call) {
    return guarded([&] { static_cast<FusedNode*>(self)->compute(call); });
  };
  ReleaseState = [](OrtNodeComputeInfo*, void*) {};
}

void FusedNode::compute(OrtKernelContext* call) {
  std::vector<TensorView> inputs;
  inputs.reserve(input_places_.size());
  for (const size_t place : input_places_)
    inputs.push_back(view_of(ask<const OrtValue*>(ort().KernelContext_GetInput, call, place)));
  const RandomState random{manner_.random_seed, runs_++};
  const auto work = [&](Context& context) {
    context.set_random_state(random);
    compute_with(context, inputs, call);
  };
  variants_->use(inputs, std::cref(work));
}

void FusedNode::compute_with(Context& context, std::span<const TensorView> inputs,
                             OrtKernelContext* call) {
  const Plan& plan = context.program().plan();
  for (size_t index = 0; index < inputs.size(); ++index) {
    const TensorView& input = inputs[index];
    const std::optional<DType> dtype = dtype_from_number(input.element_type);
    if (!dtype) fail("input '{}' has a type that isn't supported", plan.inputs[index].name);
    context.set_input(index, *dtype, input.dims, input.bytes.data());
  }
  context.prepare();

  // An output's shape can be given only once, and a run may yet show a rank to be wrong.
  const bool shapes_are_sure = plan.assumptions.of_ranks.empty();
  const auto memory_of = [&](size_t index) {
    const size_t place = output_places_[index];
    return output_memory(call, index, plan.outputs[place].dtype, context.output_dims(place));
  };
  std::vector<size_t> to_copy;
  for (size_t index = 0; index < output_places_.size(); ++index) {
    const size_t place = output_places_[index];
    std::span<std::byte> memory;
    if (shapes_are_sure && context.is_sized_by_input_sizes(place)) memory = memory_of(index);
    // A caller may bind one buffer as both, as for a cache of keys and values.
    if (memory.empty() || overlaps_any(memory, inputs)) {
      memory = {};
      to_copy.push_back(index);
    }
    context.set_output(place, memory.data(), memory.size());
  }
  run(context, call);
  for (const size_t index : to_copy) {
    const std::span<std::byte> memory = memory_of(index);
    const auto* result = static_cast<const std::byte*>(context.output_data(output_places_[index]));
    std::copy_n(result, memory.size(), memory.data());
  }
}

void FusedNode::run(Context& context, const OrtKernelContext* call) {
  const auto work = [&] {
    const auto start = std::chrono::steady_clock::now();
    context.run();
    was_long_.store(std::chrono::steady_clock::now() - start > long_run, std::memory_order_relaxed);
    if (manner_.shares_cores || !manner_.may_spin) Worker::rest_idle_ones();
  };
  const bool host_may_spin = manner_.shares_cores && manner_.may_spin;
  if (host_may_spin && was_long_ && context.program().threads() > 1) {
    while_host_workers_sleep(call, work);
  } else {
    work();
  }
}

}  // namespace gw::provider
