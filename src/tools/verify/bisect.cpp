#include "tools/verify/bisect.h"

#include "runtime/context.h"
#include "tools/verify/launch_results.h"
#include "tools/verify/roundings.h"

namespace gw {
namespace {

// The interpreter shows floats as f64.
Tensor rounded(const Tensor& tensor, DType dtype) {
  if (tensor.dtype() == dtype) return tensor;
  return Tensor::from_doubles(dtype, tensor.dims(), tensor.elements<double>());
}

Bisection bisect_kernels(const Compilation& compilation, const Program& program,
                         const NamedTensors& inputs, const std::map<Value, Tensor>& wanted,
                         const Tolerance& tolerance, const RandomState& random) {
  Bisection found;
  Context context(program);
  context.set_random_state(random);
  context.set_inputs(inputs);
  const auto check_launch = [&](const LaunchEvent& event) {
    const Launch& launch = program.plan().launches[event.launch];
    for (const LaunchResult& result : compilation.results[event.launch]) {
      const Difference outcome = difference(read_result(result, event, context.bindings()),
                                            wanted.at(result.value), tolerance);
      if (outcome.passed) continue;
      found = {Bisection::Culprit::Kernel, launch.name, launch.kind, launch.nodes, outcome};
      context.cancel();
      return;
    }
  };
  try {
    context.run(check_launch);
  } catch (const Cancelled&) {
    return found;
  }
  return found;
}

}  // namespace

Bisection bisect(const Graph& source, const Compilation& compilation, const Program& program,
                 const NamedTensors& inputs, const Tolerance& tolerance,
                 const ModelOptions& options) {
  std::map<Value, Tensor> wanted;
  for (const std::vector<LaunchResult>& results : compilation.results) {
    for (const LaunchResult& result : results) wanted[result.value] = {};
  }
  const auto keep = [&](Value value, const Tensor& tensor) {
    if (wanted.contains(value)) wanted[value] = rounded(tensor, value.dtype());
  };
  const std::vector<Tensor> before =
      interpret(source, inputs, following_roundings(source, inputs, options));
  InterpretOptions keeping = following_roundings(compilation.optimised, inputs, options);
  keeping.observe = keep;
  const std::vector<Tensor> after = interpret(compilation.optimised, inputs, keeping);
  for (size_t index = 0; index < before.size(); ++index) {
    const Difference outcome = difference(after.at(index), before[index], tolerance);
    if (outcome.passed) continue;
    return {.culprit = Bisection::Culprit::Passes,
            .name = source.outputs()[index].name,
            .difference = outcome};
  }
  return bisect_kernels(compilation, program, inputs, wanted, tolerance,
                        options.random_state_for_checks());
}

}  // namespace gw
