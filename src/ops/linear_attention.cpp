#include "ops/linear_attention.h"

#include "base/error.h"
#include "ops/control.h"
#include "ops/elementary.h"
#include "ops/indexing.h"

namespace gw::ops {
namespace {

// Repeats each head, until there are a multiple of `heads`.
Value with_heads(Value x, const Size& heads) {
  const Size& own = x.size(2);
  if (is_static({own, heads}) && !exact_div(own, heads) && !exact_div(heads, own))
    fail("{} heads can't serve {} heads", to_string(own), to_string(heads));
  return repeat_each(x, 2, ceil_div(heads, own));
}

// Each vector times its state, as a sum: a matmul would pack a state that it reads only once.
Value recall(Value state, Value vectors) {
  const int depth = vectors.rank() - 1;
  return squeeze(reduce(Reduction::Sum, state * unsqueeze(vectors, {depth + 1}), {depth}), {depth});
}

}  // namespace

Attended linear_attention(LinearAttention layer, Symbols& symbols) {
  using Trace = LinearAttention::Trace;
  const Shape values = layer.values.shape();
  const Size& heads = values[2];
  const Size& depth = layer.state.size(2);
  layer.queries = with_heads(layer.queries, heads);
  layer.queries = broadcast_to(layer.queries, {values[0], values[1], layer.queries.size(2), depth});
  layer.keys = broadcast_to(with_heads(layer.keys, heads), {values[0], values[1], heads, depth});
  const Value retention =
      layer.decay ? broadcast_to(exp(layer.decay), layer.keys.shape()) : Value();
  if (layer.rate) layer.rate = broadcast_to(layer.rate, {values[0], values[1], heads, 1});

  const auto step = [&](Body& body, Value time, const std::vector<Value>& carried) {
    const auto now = [&](Value sequence) { return take(body.capture(sequence), 1, time); };
    const Value key = now(layer.keys);
    Value state = retention ? carried[0] * unsqueeze(now(retention), {3}) : carried[0];
    Value update = now(layer.values);
    if (layer.rate) update = now(layer.rate) * (update - recall(state, key));
    state = state + unsqueeze(key, {3}) * unsqueeze(update, {2});
    const Value queries =
        split_axis(now(layer.queries), 1, {heads, floor_div(layer.queries.size(2), heads)});
    Trip trip{{state, merge_axes(recall(unsqueeze(state, {2}), queries), 1, 2)}};
    if (layer.trace != Trace::Nothing)
      trip.results.push_back(layer.trace == Trace::States ? state : update);
    return trip;
  };
  const std::vector<Value> results =
      loop(counted(layer.state.graph(), values[1]), {layer.state}, step, symbols);
  return {move_axis(results[1], 0, 1), results[0],
          layer.trace == Trace::Nothing ? Value() : move_axis(results[2], 0, 1)};
}

}  // namespace gw::ops
