#include "ops/attention.h"

#include <limits>

#include "base/error.h"
#include "ops/elementary.h"
#include "ops/indexing.h"

namespace gw::ops {
namespace {

// Shared heads are a broadcast view, so a cache is never expanded. The right operand has the
// model's type, and the left one is already wide.
Value matmul_by_heads(Value lhs, Value rhs) {
  const MatMul op{as_operand_type(rhs.dtype())};
  rhs = widened(rhs);
  const Size& shared = rhs.size(1);
  if (lhs.size(1) == shared) return matmul(lhs, rhs, op);
  if (lhs.size(1).is_constant() && shared.is_constant() && !exact_div(lhs.size(1), shared)) {
    fail("{} query heads can't share {} key and value heads", to_string(lhs.size(1)),
         to_string(shared));
  }
  const Value grouped = split_axis(lhs, 1, {shared, floor_div(lhs.size(1), shared)});
  return merge_axes(matmul(grouped, unsqueeze(rhs, {2}), op), 1, 2);
}

}  // namespace

Value split_heads(Value x, const Size& heads) {
  if (x.rank() != 3 || provably_at_most(heads, 0) ||
      (x.size(2).is_constant() && heads.is_constant() && !exact_div(x.size(2), heads))) {
    fail("can't split {} into {} heads", to_string(x.type()), to_string(heads));
  }
  return transpose(split_axis(x, 2, {heads, floor_div(x.size(2), heads)}), {0, 2, 1, 3});
}

Value merge_heads(Value x) { return merge_axes(transpose(x, {0, 2, 1, 3}), 2, 2); }

Value attention_scores(Value queries, Value keys, std::optional<double> scale) {
  const Value products = matmul_by_heads(widened(queries), transpose(keys, {0, 1, 3, 2}));
  if (scale) return products * *scale;
  return products * (1 / sqrt(size_value(keys.graph(), keys.size(3), products.dtype())));
}

Value soft_cap(Value scores, double cap) { return cap > 0 ? tanh(scores / cap) * cap : scores; }

Value masked(Value scores, Value mask) {
  if (!mask) return scores;
  const Value lowest = constant(scores.graph(), identity(Reduction::Max, scores.dtype()));
  return select(broadcast_to(mask, scores.shape()), scores, lowest);
}

Value attention_weights(Value scores) {
  const Value largest = reduce(Reduction::Max, scores, {3});
  const Value exponentials = exp(scores - largest);
  return select(equal(largest, -std::numeric_limits<double>::infinity()), scalar_like(scores, 0),
                exponentials / reduce(Reduction::Sum, exponentials, {3}));
}

Value attend(Value weights, Value values) {
  return cast(matmul_by_heads(cast(weights, compute_type(values.dtype())), values), values.dtype());
}

Value rotate_pairs(Value x, Value cosines, Value sines, bool interleaved) {
  const int last = x.rank() - 1;
  const Size pairs = cosines.size(-1);
  std::vector<Value> parts;
  if (interleaved) {
    // One formula for both members of a pair makes one pass over x.
    const Value both = split_axis(slice(x, last, 0, pairs * 2), last, {pairs, 2});
    const auto for_both = [&](Value table) {
      return broadcast_to(unsqueeze(table, {table.rank()}), both.shape());
    };
    const Value signs =
        constant(x.graph(), Tensor::from_doubles(x.dtype(), {2}, std::array{-1.0, 1.0}));
    parts = {merge_axes(
        both * for_both(cosines) + reverse(both, last + 1) * signs * for_both(sines), last, 2)};
  } else {
    const Value real = slice(x, last, 0, pairs);
    const Value imaginary = slice(x, last, pairs, pairs);
    cosines = broadcast_to(cosines, real.shape());
    sines = broadcast_to(sines, real.shape());
    parts = {real * cosines - imaginary * sines, real * sines + imaginary * cosines};
  }
  if (const Size rest = x.size(last) - pairs * 2; rest != 0) {
    parts.push_back(slice(x, last, pairs * 2, rest));
  }
  return concat(parts, last);
}

}  // namespace gw::ops
