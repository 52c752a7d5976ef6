// Edits that do once, before a loop, what its trips would each do.
#include <algorithm>

#include "graph/builder.h"
#include "passes/constants.h"
#include "passes/loops/edits.h"
#include "passes/loops/pace.h"
#include "reference/interpreter.h"

namespace gw::passes {
namespace {

// Copies values that can move from the body to the graph around it.
Copier outward_copier(const LoopDraft& loop) {
  Copier copy(loop.outer());
  for (const LoopDraft::Captured& each : loop.captured) copy.set(each.argument, each.outer);
  return copy;
}

// By id, whether reading the value from memory is better than computing it where it is used.
std::vector<bool> worth_storing(const Graph& body, const Paces& paces) {
  const std::vector<bool> truncated = feeds_integer(body);
  std::vector<bool> worth(truncated.size());
  std::vector<bool> is_spread(truncated.size());  // Much larger than what it is made of, as a mask.
  for (const Value value : body.values()) {
    is_spread[value.id()] =
        value.as<Broadcast>() || value.as<Iota>() ||
        ((is_view(value) || value.as<Pointwise>()) && !is_costly(value) &&
         std::ranges::all_of(value.operands(), [&](Value each) { return is_spread[each.id()]; }));
    if (value.operands().empty() || is_view(value) || is_only_stored(value.dtype())) continue;
    // Outside, nothing would show that its rounding must stay as it is.
    if (is_float(value.dtype()) && truncated[value.id()]) continue;
    const bool widens =
        value.is(Fn::Cast) && holds_every_value(value.dtype(), value.operand(0).dtype());
    // Cheap work on constants stays, as that is how weights are dequantised.
    worth[value.id()] =
        is_costly(value) || (paces.of(value) == Pace::Fixed && !widens && !is_spread[value.id()]);
  }
  return worth;
}

// A product's left operand, as the part of a captured tensor that the trip's number picks.
struct PickedRows {
  Value gather;
  std::vector<DType> casts;  // In the order in which they apply.
};

std::optional<PickedRows> picked_rows(Value lhs, const Paces& paces) {
  PickedRows rows{lhs};
  for (; rows.gather.as<Reshape>() || rows.gather.is(Fn::Cast);
       rows.gather = rows.gather.operand(0)) {
    if (rows.gather.is(Fn::Cast)) rows.casts.insert(rows.casts.begin(), rows.gather.dtype());
  }
  const auto* gather = rows.gather.as<Gather>();
  if (!gather || rows.gather.operands().size() != 2) return std::nullopt;
  const Value all = rows.gather.operand(0);
  const Value index = rows.gather.operand(1);
  if (paces.of(all) != Pace::Fixed || !paces.can_move(all)) return std::nullopt;
  if (paces.of(index) != Pace::Counting || index.count() != 1) return std::nullopt;
  if (gather->axis == all.rank() - 1 || all.size(-1) != lhs.size(-1)) return std::nullopt;
  return rows;
}

// Whether the loop is likely to pick most of the rows, and their products fit in memory.
bool pays_to_batch(const LoopDraft& loop, Value gather, Value weights) {
  constexpr int64_t most_growth = 16;
  constexpr int64_t few_columns = 1024;
  const std::optional<Size> trips = loop.most_trips();
  const Size& rows = gather.operand(0).size(gather.as<Gather>()->axis);
  if (trips && 2 * typical_value(*trips) < typical_value(rows)) return false;
  return weights.size(1).constant() <=
         std::max(most_growth * weights.size(0).constant(), few_columns);
}

}  // namespace

// f(captured values) in each trip -> captured f(values)
bool hoist_invariants(LoopDraft& loop) {
  const Paces paces(loop);
  const std::vector<Value> values = loop.body().values();
  const std::vector<bool> worth = worth_storing(loop.body(), paces);
  std::vector<bool> is_read(values.size());  // By what stays in the body.
  for (const Output& output : loop.body().outputs()) is_read[output.value.id()] = true;
  std::vector<Value> hoisted;
  for (size_t id = values.size(); id-- > 0;) {
    const bool can_move = paces.can_move(values[id]);
    if (can_move && !is_read[id]) continue;
    if (can_move && worth[id]) {
      hoisted.push_back(values[id]);
    } else {
      for (const Value operand : values[id].operands()) is_read[operand.id()] = true;
    }
  }
  std::ranges::reverse(hoisted);
  Copier outward = outward_copier(loop);
  for (const Value value : hoisted) loop.replace(value, loop.capture(outward(value)));
  return !hoisted.empty();
}

// matmul(captured x[trip], w) -> captured matmul(x, w)[trip]
bool batch_products(LoopDraft& loop) {
  const Paces paces(loop);
  if (paces.of(loop.go_on) == Pace::Free) return false;  // It may well stop early.
  const std::vector<Value> values = loop.body().values();
  Copier outward = outward_copier(loop);
  bool changed = false;
  for (const Value value : values) {
    if (!value.as<MatMul>() || paces.of(value) != Pace::Planned || has_requirement(value)) continue;
    const Value weights = value.operand(1);
    if (weights.rank() != 2 || !is_static(weights.shape()) || !paces.can_move(weights)) continue;
    const std::optional<PickedRows> rows = picked_rows(value.operand(0), paces);
    if (!rows || !pays_to_batch(loop, rows->gather, weights)) continue;

    Value all = outward(rows->gather.operand(0));
    const Value outer_weights = outward(weights);
    loop.outer().set_sources(value.sources());
    for (const DType dtype : rows->casts) all = cast(all, dtype);
    const Value products = loop.capture(loop.outer().add(value.op(), {all, outer_weights}));
    loop.body().set_sources(rows->gather.sources());
    const Value picked = loop.body().add(rows->gather.op(), {products, rows->gather.operand(1)});
    loop.replace(value, reshape(picked, value.shape()));
    changed = true;
  }
  return changed;
}

}  // namespace gw::passes
