#include "tools/model/precision.h"

#include <cmath>

#include "compiler/compiler.h"
#include "import/common/context.h"
#include "runtime/context.h"

namespace gw {
namespace {

std::vector<ValueRange> calibrate(const Graph& graph, const Calibration& data, int threads,
                                  const Progress& progress) {
  const Graph watched = calibration_graph(graph, progress);
  const Program program = Program::load(compile(watched, {.progress = progress}).package,
                                        {.threads = threads}, progress);
  std::vector<ValueRange> ranges(watched.outputs().size() / 2);
  for (size_t set = 0; set < data.names.size(); ++set) {
    const NamedTensors inputs = data.read(set);
    const auto report = [&](auto...) {
      progress("calibrating", static_cast<int64_t>(set), std::ssize(data.names));
    };
    // A fixed seed, so that compiling gives the same file each time.
    const std::vector<Tensor> extremes = within(
        data.names[set], [&] { return run(program, inputs, report, {.seed = 0, .run = set}); });
    for (size_t i = 0; i < ranges.size(); ++i) {
      // With the new number first, a NaN is kept.
      ranges[i] = {std::min(extremes[2 * i].double_at(0), ranges[i].least),
                   std::max(extremes[2 * i + 1].double_at(0), ranges[i].most)};
      if (!std::isfinite(ranges[i].most - ranges[i].least)) {
        fail("{}: can't calibrate on these inputs, as they lead to NaN or infinity",
             data.names[set]);
      }
    }
  }
  return ranges;
}

}  // namespace

Recipe make_recipe(const Graph& graph, const PrecisionOptions& options, int threads,
                   const Progress& progress) {
  Recipe recipe;
  if (options.weights) recipe.weights = weight_type(*options.weights);
  recipe.group_size = options.group_size.value_or(recipe.weights == DType::U4 ? 32 : 128);
  if (options.int8) recipe.ranges = calibrate(graph, *options.calibration, threads, progress);
  return recipe;
}

}  // namespace gw
