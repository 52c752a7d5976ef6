// Batch normalisation, by stored statistics or by the batch's own.
#include "base/error.h"
#include "import/onnx/operators.h"
#include "ops/elementary.h"
#include "ops/indexing.h"
#include "ops/statistics.h"

namespace gw::onnx {
namespace {

std::vector<Value> batch_norm(OnnxNode& node) {
  const Value given = node.input(0);
  expect_rank_at_least(given, 1);
  const Value x = given.rank() == 1 ? ops::unsqueeze(given, {1}) : given;
  // Unless it is spatial, each pixel has statistics of its own.
  Axes axes = node.flag("spatial", true) ? axis_range(2, x.rank()) : Axes();
  axes.push_back(0);
  Shape spread = x.shape();
  for (const int axis : axes) spread[axis] = 1;
  const auto parameter = [&](size_t position) { return reshape(node.input(position), spread); };
  const double epsilon = node.real("epsilon", 1e-5);
  const double momentum = node.real("momentum", 0.9);
  // Before opset 14, asking for the running statistics is what turns training on.
  if (!node.flag("training_mode", node.opset() < 14 && node.has_output(1))) {
    const Value y =
        ops::batch_norm(x, parameter(3), parameter(4), parameter(1), parameter(2), epsilon);
    return {reshape(y, given.shape())};
  }

  const auto [normal, mean, inverse_deviation] = ops::standardise(x, axes, epsilon);
  const Value centred = ops::widened(x) - mean;
  const auto like = [&](size_t position, Value statistic) {
    return cast(reshape(statistic, node.input(position).shape()), node.input(position).dtype());
  };
  const auto running = [&](size_t position, Value statistic) {
    const Value before = cast(parameter(position), statistic.dtype());
    return like(position, before * momentum + statistic * (1 - momentum));
  };
  return {
      reshape(ops::scale_and_shift(normal, parameter(1), parameter(2), x.dtype()), given.shape()),
      running(3, mean), running(4, ops::mean(centred * centred, axes)), like(3, mean),
      like(4, inverse_deviation)};
}

}  // namespace

Operators batch_norm_operators() { return {{"BatchNormalization", batch_norm}}; }

}  // namespace gw::onnx
