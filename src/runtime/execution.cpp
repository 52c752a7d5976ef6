#include "runtime/execution.h"

#include <algorithm>
#include <optional>
#include <utility>

#include "base/checked.h"
#include "runtime/control_flow.h"
#include "runtime/gpu/launch_failure.h"
#include "runtime/host_call.h"
#include "runtime/scatter_call.h"
#include "runtime/task_board.h"

namespace gw {
namespace {

using Clock = std::chrono::steady_clock;

constexpr int no_buffer = -1;

// Rounds up, so that one thread's scratch starts well apart from what others write.
int64_t apart(int64_t bytes) {
  constexpr auto gap = static_cast<int64_t>(false_sharing_bytes);
  return checked_mul(ceil_divide(bytes, gap), gap);
}

}  // namespace

Execution::Execution(Resources& resources, const Plan& plan)
    : resources_(resources),
      device_(*resources.device),
      plan_(plan),
      phases_(phases_of(plan)),
      arenas_(phases_.size()),
      addresses_(plan.buffers.size()),
      host_copies_(plan.buffers.size()),
      observed_(plan.buffers.size()),
      input_buffers_(plan.inputs.size() + plan.takes_random_key, no_buffer),
      output_buffers_(plan.outputs.size(), no_buffer),
      output_dims_(plan.outputs.size()),
      steps_(plan.launches.size()) {
  for (int index = 0; index < plan.buffers.size(); ++index) {
    const Buffer& buffer = plan.buffers[index];
    if (buffer.kind == Buffer::Kind::Input) input_buffers_[buffer.index] = index;
    if (buffer.kind == Buffer::Kind::Output) output_buffers_[buffer.index] = index;
    if (buffer.kind == Buffer::Kind::Weight) addresses_[index] = device_.weight(buffer.index);
  }
  for (size_t index = 0; index < steps_.size(); ++index) {
    const Launch& launch = plan.launches[index];
    if (!launch.call) {
      steps_[index].kernel = device_.kernel(launch);
    } else if (!launch.call->bodies.empty()) {
      steps_[index].control = std::make_unique<ControlFlow>(resources, launch);
    } else if (launch.call->routine == Call::Routine::Scatter) {
      steps_[index].scatter = std::make_unique<ScatterCall>(device_, launch);
    } else if (launch.call->routine != Call::Routine::ReadSize) {
      steps_[index].routine = std::make_unique<HostCall>(resources.program, device_, plan, launch);
    }
  }
}

Execution::~Execution() = default;

void Execution::bind(Bindings bindings) {
  if (!watch_ && arenas_[0].layout) start_watching();
  bindings_ = std::move(bindings);
  plan_phase(0);
}

void Execution::set_input(size_t index, Address address) {
  if (input_buffers_[index] != no_buffer) addresses_[input_buffers_[index]] = address;
}

bool Execution::is_sized_on_entry(size_t output) const {
  return std::ranges::binary_search(phases_[0].outputs, output);
}

void Execution::start_watching() {
  SizeWatch watch;
  buffer_sizes_.clear();
  for (const Buffer& buffer : plan_.buffers) buffer_sizes_.push_back(watch.add({buffer.bytes}));
  for (size_t index = 0; index < steps_.size(); ++index)
    steps_[index].sizes = watch.add(sizes_in(plan_.launches[index]));
  watch_ = std::move(watch);
}

bool Execution::still_fits(const Phase& phase, const ArenaLayout& layout) {
  for (const int buffer : phase.temporaries) {
    if (!is_stale(buffer_sizes_[buffer])) continue;
    if (padded_bytes(plan_.buffers[buffer].bytes, bindings_) != layout.sizes[buffer]) return false;
    watch_.value().mark_done(buffer_sizes_[buffer]);
  }
  for (size_t index = phase.first_launch; index < phase.end_launch; ++index) {
    if (is_stale(steps_[index].sizes) &&
        padded_bytes(plan_.launches[index].scratch_bytes, bindings_) > layout.scratch_bytes)
      return false;
  }
  return true;
}

void Execution::plan_phase(size_t number) {
  planned_phases_ = number;
  const Phase& phase = phases_[number];
  enter(phase, bindings_);
  for (const size_t output : phase.outputs)
    output_dims_[output] = evaluate(plan_.outputs[output].shape, bindings_);
  if (watch_) watch_->update(bindings_);

  // A failure leaves no layout, so that the next run starts afresh.
  Arena& arena = arenas_[number];
  std::optional<ArenaLayout> layout = std::exchange(arena.layout, std::nullopt);
  const bool is_new = !layout || !watch_ || !still_fits(phase, *layout);
  if (is_new) {
    layout = plan_arena(plan_, phase, bindings_);
    const int64_t scratch = apart(layout->bytes);
    arena.stride = apart(layout->scratch_bytes);
    const Address start = arena.memory.reserve(
        device_, checked_add(scratch, checked_mul(arena.stride, device_.scratch_threads())));
    arena.scratch = start + scratch;
    for (const int buffer : phase.temporaries) addresses_[buffer] = start + layout->offsets[buffer];
  }

  for (size_t index = phase.first_launch; index < phase.end_launch; ++index) {
    Step& step = steps_[index];
    if (step.control) step.control->forget_sizes();
    if (!is_new && !is_stale(step.sizes)) continue;
    if (step.routine) step.routine->prepare(bindings_);
    if (step.scatter) step.scatter->prepare(bindings_);
    if (step.kernel) step.kernel->prepare(bindings_, arena.scratch, arena.stride);
    if (watch_) watch_->mark_done(step.sizes);
  }
  arena.layout = std::move(layout);
  planned_phases_ = number + 1;
}

void Execution::place_outputs(size_t phase, const OutputPlacer& place_output) {
  for (const size_t output : phases_[phase].outputs) {
    const Address address = place_output(output, output_dims_[output]);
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
  const auto address = [&](size_t position) { return addresses_[launch.buffers[position]]; };
  switch (call.routine) {
    case Call::Routine::ReadSize: {
      const auto size = device_.read<int64_t>(address(0));
      if (size < 0) fail("{}: expected a size, but found {}", describe_nodes(launch), size);
      device_.copy(address(0), address(1), sizeof(size));
      return define({&size, 1}, place_output);
    }
    case Call::Routine::SortAscending:
    case Call::Routine::SortDescending:
    case Call::Routine::Suppress:
    case Call::Routine::SuppressRanked:
    case Call::Routine::Fourier:
    case Call::Routine::InverseFourier:
      define(step.routine->read_operands(addresses_), place_output);
      return step.routine->write_result(addresses_, bindings_);
    case Call::Routine::Scatter: return step.scatter->run(addresses_, resources_.journal);
    case Call::Routine::If:
    case Call::Routine::Loop:
      // The results get their memory only once their sizes are defined.
      define(step.control->run(addresses_, bindings_), place_output);
      step.control->finish(addresses_, bindings_);
  }
}

void Execution::run_step(size_t index, const OutputPlacer& place_output) {
  Step& step = steps_[index];
  if (step.kernel && resources_.before_kernel)
    resources_.before_kernel(plan_, plan_.launches[index], addresses_, bindings_);
  step.kernel ? step.kernel->launch(addresses_) : call(plan_.launches[index], step, place_output);
}

std::chrono::nanoseconds Execution::time_step(size_t index, const OutputPlacer& place_output) {
  const auto start = Clock::now();
  run_step(index, place_output);
  try {
    device_.wait();
  } catch (const Error& error) {
    if (!device_.queue()) throw;
    gpu::fail_launch(plan_.launches[index].name, plan_.launches[index].schedule, error);
  }
  const auto time = Clock::now() - start;
  if (resources_.timer) resources_.timer(plan_.launches[index], time, bindings_);
  return time;
}

void Execution::run(const OutputPlacer& place_output, const LaunchObserver& after_each_launch) {
  ensure(planned_phases_ > 0, "a plan runs before its sizes are bound");
  phase_ = 0;
  place_outputs(0, place_output);
  if (after_each_launch) return run_observed(place_output, after_each_launch);
  for (size_t index = 0; index < steps_.size(); ++index) {
    resources_.stop_if_cancelled();
    if (resources_.timer) {
      time_step(index, place_output);
    } else {
      run_step(index, place_output);
    }
  }
}

void Execution::run_observed(const OutputPlacer& place_output,
                             const LaunchObserver& after_each_launch) {
  const auto show = [&](int number, int64_t bytes) {
    const Buffer& buffer = plan_.buffers[number];
    observed_[number] =
        buffer.kind == Buffer::Kind::Weight
            ? const_cast<std::byte*>(resources_.program.file().weights[buffer.index].data())
            : device_.fetch(addresses_[number], std::max<int64_t>(bytes, 0), host_copies_[number]);
  };
  std::optional<size_t> shown_phase;
  for (size_t index = 0; index < steps_.size(); ++index) {
    resources_.stop_if_cancelled();
    const auto time = time_step(index, place_output);
    // Every buffer gets its address, but only those of this launch are worth a copy.
    if (std::exchange(shown_phase, phase_) != phase_) {
      for (int buffer = 0; buffer < plan_.buffers.size(); ++buffer) show(buffer, 0);
    }
    for (const int buffer : plan_.launches[index].buffers)
      show(buffer, evaluate(plan_.buffers[buffer].bytes, bindings_));
    after_each_launch({index, time, observed_});
  }
}

}  // namespace gw
