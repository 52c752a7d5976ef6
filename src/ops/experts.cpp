#include "ops/experts.h"

#include "ops/elementary.h"
#include "ops/indexing.h"
#include "ops/ordering.h"

namespace gw::ops {

Value mix_experts(Value x, const Routes& routes, const Size& count, const Expert& expert,
                  Symbols& symbols) {
  Graph& graph = x.graph();
  const Value choices = merge_axes(routes.experts, 0, 2);
  // Sorted by expert, each one's choices are a run.
  const Value order = top_positions(choices, 0, choices.size(0), false);
  const Value tokens = order / size_value(graph, routes.experts.size(1));
  const Value shares = take(merge_axes(routes.shares, 0, 2), 0, order);
  const Value is_chosen = equal(positions(graph, {count, 1}, 0), choices);
  const Value loads = squeeze(reduce(Reduction::Sum, cast(is_chosen, DType::I64), {1}), {1});
  const Value starts = running(Reduction::Sum, loads, 0, true, false);
  const Value busy = true_positions(less(0, loads), symbols);

  const auto step = [&](Body& body, Value trip, const std::vector<Value>& sums) {
    const auto at = [&](Value outer, Value index) { return take(body.capture(outer), 0, index); };
    const Value number = at(busy, trip);
    const std::string load = symbols.name_after(number);
    body.graph().add(ReadSize{load}, {at(loads, number)});
    const Value run = body.graph().add(Iota{Size::symbol(load)}) + at(starts, number);
    const Value rows = at(tokens, run);
    const Value results = expert(body, number, at(x, rows)) * unsqueeze(at(shares, run), {1});
    return Trip{{scatter(sums[0], 0, {rows}, results, Reduction::Sum)}};
  };
  const Value zeros = broadcast_to(scalar_like(x, 0), x.shape());
  return loop(counted(graph, busy.size(0)), {zeros}, step, symbols)[0];
}

}  // namespace gw::ops
