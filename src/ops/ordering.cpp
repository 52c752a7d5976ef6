#include "ops/ordering.h"

#include "ops/control.h"
#include "ops/elementary.h"
#include "ops/indexing.h"
#include "ops/statistics.h"

namespace gw::ops {
namespace {

Value first_in_order(Value x, bool descending, const Size& count) {
  return x.graph().add(Sort{descending, count},
                       {x.dtype() == DType::Bool ? cast(x, DType::U8) : x});
}

// A sort's cost for each row outweighs two passes over so many elements.
constexpr int64_t longest_reduced_row = 64;

// As in a sort, the first of equals wins and NaN is largest.
Value position_of_best(Value x, int axis, bool largest) {
  if (x.dtype() == DType::Bool) x = cast(x, DType::U8);
  if (largest || !is_float(x.dtype()))
    return position_of(largest ? Reduction::Max : Reduction::Min, x, axis, false);
  Graph& graph = x.graph();
  const Value highest = constant(graph, identity(Reduction::Min, x.dtype()));
  const Value least = reduce(Reduction::Min, select(is_nan(x), highest, x), {axis});
  const Value length = size_value(graph, x.size(axis));
  const Value first = reduce(
      Reduction::Min, select(equal(x, least), positions(graph, x.shape(), axis), length), {axis});
  return select(equal(first, length), size_value(graph, 0), first);
}

Value sorted_positions(Value x) { return first_in_order(x, false, x.size(-1)); }

Value count_up(Value mask) {
  return running(Reduction::Sum, cast(mask, DType::I64), 0, false, false);
}

// result[places[i]] = values[i]
Value placed(Value values, Value places, const Size& length) {
  const Value zeros = broadcast_to(scalar_like(values, 0), {length});
  return values.graph().add(Scatter{0}, {zeros, values, places});
}

// Each flat position's coordinates in a shape.
std::vector<Value> coordinates_of(Value flat, const Shape& shape) {
  std::vector<Value> coordinates;
  const Shape strides = row_major_strides(shape);
  for (size_t axis = 0; axis < shape.size(); ++axis) {
    const Value whole = flat / size_value(flat.graph(), strides[axis]);
    coordinates.push_back(remainder(whole, size_value(flat.graph(), shape[axis])));
  }
  return coordinates;
}

// A stable sort by each column in turn, from the last.
Value lexicographic_order(Value rows, Symbols& symbols) {
  if (rows.size(1) == 1) return sorted_positions(squeeze(rows, {1}));
  const auto step = [&](Body& body, Value trip, const std::vector<Value>& order) {
    const Value last = size_value(body.graph(), rows.size(1) - 1);
    const Value keys = take(take(body.capture(rows), 1, last - trip), 0, order[0]);
    return Trip{{take(order[0], 0, sorted_positions(keys))}};
  };
  Graph& graph = rows.graph();
  return loop(counted(graph, rows.size(1)), {graph.add(Iota{rows.size(0)})}, step, symbols)[0];
}

}  // namespace

Value running(Reduction reduction, Value x, int axis, bool exclusive, bool backwards) {
  if (backwards) return reverse(running(reduction, reverse(x, axis), axis, exclusive, false), axis);
  if (exclusive) {
    const Value start = constant(x.graph(), identity(reduction, x.dtype()));
    x = slice(pad_axis(x, axis, 1, 0, start), axis, 0, x.size(axis));
  }
  return x.graph().add(Scan{reduction, axis}, {x});
}

// No one shift keeps the exponentials of every prefix in range, so each trip adds one logarithm.
Value running_log_sum_exp(Value x, int axis, Symbols& symbols) {
  const Value rows = move_axis(cast(x, DType::F64), axis, 0);
  const auto step = [&](Body& body, Value trip, const std::vector<Value>& carried) {
    const Value row = take(body.capture(rows), 0, trip);
    const Value larger = maximum(carried[0], row);
    const Value excess = log1p(exp(minimum(carried[0], row) - larger));
    const Value total = select(is_infinite(larger), larger, larger + excess);
    return Trip{{total, total}};
  };
  const Value nothing = broadcast_to(constant(x.graph(), identity(Reduction::Max, DType::F64)),
                                     {rows.shape().begin() + 1, rows.shape().end()});
  const Value totals = loop(counted(x.graph(), rows.size(0)), {nothing}, step, symbols).back();
  return cast(move_axis(totals, 0, axis), x.dtype());
}

Value top_positions(Value x, int axis, const Size& k, bool largest) {
  if (k == 1 && !provably_at_most(longest_reduced_row + 1, x.size(axis)))
    return position_of_best(x, axis, largest);
  const int last = x.rank() - 1;
  return move_axis(first_in_order(move_axis(x, axis, last), largest, k), last, axis);
}

Value true_positions(Value mask, Symbols& symbols) {
  Graph& graph = mask.graph();
  const Size count = symbols.read(reduce(Reduction::Sum, cast(mask, DType::I64), {0}));
  // The false ones all go to a spare place at the end.
  const Value places = select(mask, count_up(mask) - 1, size_value(graph, count));
  return slice(placed(graph.add(Iota{mask.size(0)}), places, count + 1), 0, 0, count);
}

Value nonzero(Value x, Symbols& symbols) {
  const Value flat = true_positions(cast(reshape(x, {x.count()}), DType::Bool), symbols);
  if (x.rank() == 0) return slice(unsqueeze(flat, {0}), 0, 0, 0);
  return stack(coordinates_of(flat, x.shape()), 0);
}

Distinct distinct(Value x, int axis, bool sorted, Symbols& symbols) {
  Graph& graph = x.graph();
  const Size& length = x.size(axis);
  x = move_axis(x, axis, 0);
  const Value rows = reshape(x, {length, product(std::span(x.shape()).subspan(1))});
  const Value order = lexicographic_order(rows, symbols);
  const Value place = graph.add(Iota{length});
  const Value same =
      equal(take(rows, 0, order), take(rows, 0, take(order, 0, maximum(place - 1, 0))));
  const Value is_new =
      either(equal(place, 0), negation(squeeze(reduce(Reduction::Min, same, {1}), {1})));
  const Value starts = true_positions(is_new, symbols);
  const Value ends =
      slice(pad_axis(starts, 0, 0, 1, size_value(graph, length)), 0, 1, starts.size(0));
  const Distinct found{take(order, 0, starts), placed(count_up(is_new) - 1, order, length),
                       ends - starts};
  if (sorted) return found;
  const Value appearance = sorted_positions(found.first);
  return {take(found.first, 0, appearance), take(sorted_positions(appearance), 0, found.inverse),
          take(found.counts, 0, appearance)};
}

Value non_max_suppression(const Detections& detections, Symbols& symbols) {
  const auto& [boxes, scores, limit, most_overlap, score_to_beat] = detections;
  std::vector<Value> operands{boxes, cast(scores, DType::F32), limit, most_overlap};
  if (score_to_beat) operands.push_back(cast(score_to_beat, DType::F32));
  return boxes.graph().add(Suppress{symbols.name_after(limit)}, operands);
}

}  // namespace gw::ops
