#include "tools/explain.h"

#include "graph/text.h"
#include "runtime/arena.h"

namespace gw {

Explanation explain(Model& model) {
  const Plan& plan = model.plan();
  const Bindings& bindings = model.chosen_sizes().bindings();
  Explanation explanation{.declined = plan.declined, .weight_bytes = model.weight_bytes()};
  for_each_launch(plan, [&](const Launch& launch) { explanation.kernels.push_back(launch); });

  const std::map<std::string, Size> values(bindings.begin(), bindings.end());
  for (Launch& kernel : explanation.kernels) {
    kernel.flops = substitute(kernel.flops, values);
    kernel.bytes = substitute(kernel.bytes, values);
  }
  for (const std::string& name : size_names(plan.inputs)) {
    if (!bindings.contains(name)) explanation.open_sizes.push_back(name);
  }
  if (explanation.open_sizes.empty()) {
    const Phase first = phases_of(plan).front();
    for (const Requirement* requirement : first.requirements) check(*requirement, bindings);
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
