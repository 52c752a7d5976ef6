#include "tools/explain/explain.h"

#include <algorithm>

#include "format/tasks.h"
#include "format/threads.h"
#include "graph/text.h"
#include "runtime/arena.h"
#include "runtime/host.h"

namespace gw {
namespace {

// Each of the plan's kernels has the depth, the parent and the branch of `place`.
void list_kernels(const Plan& plan, const ExplainedKernel& place, const Bindings& bindings,
                  Explanation& explanation) {
  for (const Launch& launch : plan.launches) {
    explanation.kernels.push_back({launch, count_tasks(launch, bindings, explanation.threads),
                                   place.depth, place.parent, place.branch});
    for (size_t i = 0; launch.call && i < launch.call->bodies.size(); ++i) {
      ExplainedKernel inside{.depth = place.depth + 1, .parent = launch.name};
      if (launch.call->routine == Call::Routine::If) inside.branch = i == 0 ? "then" : "else";
      list_kernels(launch.call->bodies[i], inside, bindings, explanation);
    }
  }
}

// Gives the states the sizes of a stream's first run, once the inputs' are known.
void bind_first_run(const Plan& plan, Bindings& bindings) {
  const auto is_sized = [&](const TensorInfo& port) {
    return size_names({port}, bindings).empty();
  };
  if (!std::ranges::all_of(plan.public_inputs(), is_sized)) return;
  const auto bind = [&](const Size& size, const Size& value) {
    if (size.as_symbol() && is_known(value, bindings))
      bindings.emplace(*size.as_symbol(), evaluate(value, bindings));
  };
  const auto ports = std::span(plan.inputs).last(port_count(plan.states));
  for (size_t index = 0; index < plan.states.size(); ++index) {
    const Shape& first = plan.states[index].first;
    for (size_t axis = 0; axis < first.size(); ++axis) bind(ports[index].shape[axis], first[axis]);
  }
  size_t buffer = plan.states.size();
  for (const State& state : plan.states) {
    if (state.buffers > 0) bind(ports[buffer].shape[state.axis.value()], state.room);
    buffer += state.buffers;
  }
}

}  // namespace

std::optional<int64_t> count_tasks(Launch launch, const Bindings& bindings, int threads) {
  if (launch.call) return 1;
  Shape needed{launch.tasks};
  if (const std::optional<Grid>& grid = launch.grid)
    needed.insert(needed.end(), {grid->cells, grid->least_blocks, grid->most_blocks, grid->panels});
  for (const Size& size : needed) {
    if (!is_known(size, bindings)) return std::nullopt;
  }
  launch.sizes.clear();  // They may be open, and don't bear on the count.
  const bool is_sized = is_known(launch.flops, bindings) && is_known(launch.bytes, bindings);
  return arguments_for(launch, bindings,
                       is_sized ? threads_for(launch, bindings, threads) : threads)
      .tasks;
}

Explanation explain(Model& model) {
  const Plan& plan = model.plan();
  Bindings bindings = spread_by_name(plan.inputs, model.chosen_sizes().bindings());
  bind_first_run(plan, bindings);
  Explanation explanation{.declined = plan.declined, .weight_bytes = model.weight_bytes()};
  const int threads = model.options().load.threads;
  explanation.threads = threads > 0 ? threads : default_thread_count();
  list_kernels(plan, {}, bindings, explanation);

  const std::map<std::string, Size> values(bindings.begin(), bindings.end());
  Substitution with_values(values);
  for (Launch& kernel : explanation.kernels) {
    kernel.flops = with_values(kernel.flops);
    kernel.bytes = with_values(kernel.bytes);
  }
  explanation.open_sizes = size_names(model.inputs(), bindings);
  if (explanation.open_sizes.empty()) explanation.open_sizes = size_names(plan.inputs, bindings);
  if (explanation.open_sizes.empty()) {
    const Phase first = phases_of(plan).front();
    enter(first, bindings);
    const ArenaLayout layout = plan_arena(plan, first, bindings);
    explanation.scratch_bytes = layout.bytes + layout.scratch_bytes;
  }
  return explanation;
}

std::string listing(Model& model, Stage stage) {
  model.require_source("--emit");
  const Compilation& compilation = model.compilation();
  if (stage == Stage::Graph) return to_text(compilation.optimised);
  return stage == Stage::Mlir ? compilation.mlir : compilation.assembly;
}

}  // namespace gw
