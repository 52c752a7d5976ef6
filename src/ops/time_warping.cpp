#include "ops/time_warping.h"

#include <limits>

#include "ops/control.h"
#include "ops/elementary.h"
#include "ops/indexing.h"

namespace gw::ops {
namespace {

// i64[diagonals, rows, 2]: the step by which each cell is best reached. Cells with one sum of row
// and column depend only on the two diagonals before, so a trip works out a whole diagonal.
Value best_steps(Value costs, const Size& diagonals, Symbols& symbols) {
  constexpr double infinity = std::numeric_limits<double>::infinity();
  const auto trip = [&](Body& body, Value diagonal, const std::vector<Value>& totals) {
    const Value never = scalar(body.graph(), costs.dtype(), infinity);
    const Value row = body.graph().add(Iota{costs.size(0)});
    const Value column = clamp_index(diagonal - row, costs.size(1));
    const Value left = totals[1];
    const Value above = pad_axis(left, 0, 1, -1, never);
    const Value corner =
        select(equal(diagonal, 0), scalar_like(never, 0), pad_axis(totals[0], 0, 1, -1, never));
    const Value from_corner = both(less(corner, above), less(corner, left));
    const Value from_above = both(less(above, corner), less(above, left));
    const Value total = select(from_corner, corner, select(from_above, above, left)) +
                        gather(body.capture(costs), 0, {row, column});
    const Value step = stack({either(from_corner, from_above), negation(from_above)}, 1);
    return Trip{
        {left, select(equal(column, diagonal - row), total, never), cast(step, DType::I64)}};
  };
  const Value unreached = broadcast_to(scalar_like(costs, infinity), {costs.size(0)});
  return loop(counted(costs.graph(), diagonals), {unreached, unreached}, trip, symbols).back();
}

}  // namespace

Value cheapest_path(Value costs, Symbols& symbols) {
  Graph& graph = costs.graph();
  graph.require({Requirement::Kind::AtMost, 1, costs.count()});
  const Size diagonals = costs.size(0) + costs.size(1) - 1;
  const Value steps = best_steps(costs, diagonals, symbols);
  const auto go_back = [&](Body& body, Value /*trip*/, const std::vector<Value>& carried) {
    const Value row = pick(carried[0], 0, 0);
    const Value before =
        carried[0] - gather(body.capture(steps), 0, {row + pick(carried[0], 0, 1), row});
    return Trip{{before, carried[0]}, less(-1, reshape(reduce(Reduction::Min, before, {0}), {}))};
  };
  const Value last =
      stack({size_value(graph, costs.size(0) - 1), size_value(graph, costs.size(1) - 1)}, 0);
  const LoopBounds bounds{size_value(graph, diagonals), scalar(graph, DType::Bool, 1)};
  return transpose(reverse(loop(bounds, {last}, go_back, symbols).back(), 0), {1, 0});
}

}  // namespace gw::ops
