#include "runtime/execution.h"

#include <fmt/format.h>

#include <algorithm>

#include "base/checked.h"
#include "format/tasks.h"
#include "runtime/arena.h"
#include "runtime/control_flow.h"
#include "runtime/selection.h"

namespace gw {
namespace {

using Clock = std::chrono::steady_clock;

constexpr int no_buffer = -1;

std::string describe_nodes(const Launch& launch) {
  return fmt::format("node{} '{}'", launch.nodes.size() == 1 ? "" : "s",
                     fmt::join(launch.nodes, "', '"));
}

void check_status(const Launch& launch, KernelStatus status) {
  if (status == KernelStatus::Ok) return;
  if (status != KernelStatus::IndexOutOfRange) {
    fail_internally("the kernel {} returned the status {}", launch.name, static_cast<int>(status));
  }
  fail("an index is out of range in the {}", describe_nodes(launch));
}

}  // namespace

Execution::Execution(Resources& resources, const Plan& plan)
    : resources_(resources),
      plan_(plan),
      phases_(phases_of(plan)),
      arenas_(phases_.size()),
      addresses_(plan.buffers.size()),
      input_buffers_(plan.inputs.size() + plan.takes_random_key, no_buffer),
      output_buffers_(plan.outputs.size(), no_buffer),
      output_dims_(plan.outputs.size()),
      steps_(plan.launches.size()) {
  for (int index = 0; index < plan.buffers.size(); ++index) {
    const Buffer& buffer = plan.buffers[index];
    if (buffer.kind == Buffer::Kind::Input) input_buffers_[buffer.index] = index;
    if (buffer.kind == Buffer::Kind::Output) output_buffers_[buffer.index] = index;
    if (buffer.kind == Buffer::Kind::Weight) {
      addresses_[index] =
          const_cast<std::byte*>(resources.program.file().weights[buffer.index].data());
    }
  }
  if (const gpu::Resident* resident = resources.program.resident()) {
    gpu_.emplace(*resident, plan);
    return;
  }
  for (size_t index = 0; index < steps_.size(); ++index) {
    const Launch& launch = plan.launches[index];
    steps_[index].buffers.resize(launch.buffers.size());
    if (!launch.call) {
      steps_[index].call.function = resources.program.function(launch);
    } else if (!launch.call->bodies.empty()) {
      steps_[index].control = std::make_unique<ControlFlow>(resources, *launch.call);
    }
  }
}

Execution::~Execution() = default;

void Execution::bind(Bindings bindings) {
  bindings_ = std::move(bindings);
  plan_phase(0);
}

void Execution::set_input(size_t index, const void* data) {
  if (input_buffers_[index] != no_buffer)
    addresses_[input_buffers_[index]] = const_cast<void*>(data);
}

bool Execution::is_sized_on_entry(size_t output) const {
  return std::ranges::binary_search(phases_[0].outputs, output);
}

void Execution::plan_phase(size_t number) {
  planned_phases_ = number;
  const Phase& phase = phases_[number];
  enter(phase, bindings_);
  for (const size_t output : phase.outputs)
    output_dims_[output] = evaluate(plan_.outputs[output].shape, bindings_);

  const ArenaLayout layout = plan_arena(plan_, phase, bindings_);
  if (gpu_) gpu_->plan(layout, bindings_);
  // Beside a GPU's arena, only an observer ever makes these pages resident.
  const size_t bytes =
      checked_add(layout.bytes, checked_mul(layout.scratch_bytes, resources_.program.threads()));
  if (bytes > arenas_[number].bytes().size()) arenas_[number] = Pages(bytes);
  std::byte* arena = arenas_[number].bytes().data();
  for (const int buffer : phase.temporaries) addresses_[buffer] = arena + layout.offsets[buffer];

  for (size_t index = phase.first_launch; index < phase.end_launch; ++index) {
    const Launch& launch = plan_.launches[index];
    Step& step = steps_[index];
    if (step.control) step.control->forget_sizes();
    LaunchArguments arguments = arguments_for(launch, bindings_, resources_.program.threads());
    step.sizes = std::move(arguments.sizes);
    step.call = {.function = step.call.function,
                 .buffers = step.buffers.data(),
                 .sizes = step.sizes.data(),
                 .tasks = arguments.tasks,
                 .scratch = arena + layout.bytes,
                 .scratch_stride = static_cast<size_t>(layout.scratch_bytes)};
  }
  planned_phases_ = number + 1;
}

void Execution::place_outputs(size_t phase, const OutputPlacer& place_output) {
  for (const size_t output : phases_[phase].outputs) {
    void* address = place_output(output, output_dims_[output]);
    if (output_buffers_[output] != no_buffer) addresses_[output_buffers_[output]] = address;
  }
}

void Execution::define(std::span<const int64_t> values, const OutputPlacer& place_output) {
  if (values.empty()) return;
  ++phase_;
  for (size_t i = 0; i < values.size(); ++i) {
    int64_t& value = bindings_[phases_[phase_].new_sizes[i]];
    if (value != values[i]) planned_phases_ = phase_;
    value = values[i];
  }
  if (planned_phases_ <= phase_) plan_phase(phase_);
  place_outputs(phase_, place_output);
}

void Execution::call(const Launch& launch, Step& step, const OutputPlacer& place_output) {
  const Call& call = *launch.call;
  const auto operand = [&](size_t position) {
    return Tensor(call.operands[position].dtype, evaluate(call.operands[position].shape, bindings_),
                  step.buffers[position], nullptr);
  };
  switch (call.routine) {
    case Call::Routine::ReadSize: {
      const int64_t size = *static_cast<int64_t*>(step.buffers[1]) =
          *static_cast<const int64_t*>(step.buffers[0]);
      if (size < 0) fail("{}: expected a size, but found {}", describe_nodes(launch), size);
      return define({&size, 1}, place_output);
    }
    case Call::Routine::SortAscending:
    case Call::Routine::SortDescending:
      return sort_rows(operand(0), call.routine == Call::Routine::SortDescending,
                       static_cast<int64_t*>(step.buffers[1]));
    case Call::Routine::Suppress:
      return suppress_boxes(operand(0), operand(1), operand(2).integer_at(0),
                            operand(3).elements<float>()[0], static_cast<bool*>(step.buffers[4]));
    case Call::Routine::If:
    case Call::Routine::Loop:
      // The results get their memory only once their sizes are defined.
      define(step.control->run(step.buffers, bindings_), place_output);
      for (size_t i = 0; i < call.results.size(); ++i) {
        step.control->copy_result(i, bindings_,
                                  addresses_[launch.buffers[call.operands.size() + i]]);
      }
  }
}

void Execution::run(const OutputPlacer& place_output, const LaunchObserver& after_each_launch) {
  ensure(planned_phases_ > 0, "a plan runs before its sizes are bound");
  phase_ = 0;
  place_outputs(0, place_output);
  if (gpu_) return run_on_gpu(after_each_launch);
  for (size_t index = 0; index < steps_.size(); ++index) {
    resources_.stop_if_cancelled();
    const auto start = after_each_launch ? Clock::now() : Clock::time_point();
    const Launch& next = plan_.launches[index];
    Step& step = steps_[index];
    // Writing only what changed leaves the table in the workers' caches.
    for (size_t position = 0; position < next.buffers.size(); ++position) {
      void* address = addresses_[next.buffers[position]];
      if (step.buffers[position] != address) step.buffers[position] = address;
    }
    next.call ? call(next, step, place_output) : check_status(next, resources_.team.run(step.call));
    if (after_each_launch) after_each_launch({index, Clock::now() - start, addresses_});
  }
}

void Execution::run_on_gpu(const LaunchObserver& after_each_launch) {
  gpu_->start(addresses_);
  for (size_t index = 0; index < steps_.size(); ++index) {
    resources_.stop_if_cancelled();
    const auto start = Clock::now();
    gpu_->launch(index, steps_[index].call.tasks, steps_[index].sizes);
    if (!after_each_launch) continue;
    gpu_->wait();
    const auto time = Clock::now() - start;
    gpu_->mirror(index, addresses_);
    after_each_launch({index, time, addresses_});
  }
  const std::span<const KernelStatus> statuses = gpu_->finish(addresses_);
  for (size_t index = 0; index < statuses.size(); ++index)
    check_status(plan_.launches[index], statuses[index]);
}

}  // namespace gw
