// Softmax attention as the ONNX standard has it.
#include "ops/attention.h"

#include <limits>

#include "base/error.h"
#include "base/float_format.h"
#include "import/onnx/operators.h"
#include "import/onnx/operators/transformers/heads.h"
#include "ops/elementary.h"
#include "ops/indexing.h"
#include "ops/statistics.h"

namespace gw::onnx {
namespace {

Value scaled_products(OnnxNode& node, Value queries, Value keys) {
  return ops::attention_scores(
      queries, keys, node.has("scale") ? std::optional(node.real("scale")) : std::nullopt);
}

// The softmax has at least the precision of f32 anyway.
Value in_softmax_precision(OnnxNode& node, Value scores) {
  const bool needs_f64 = node.integer("softmax_precision", 0) == static_cast<int>(DType::F64);
  return needs_f64 ? cast(scores, DType::F64) : scores;
}

// Opset 23 broadcasts a mask over the keys. Later ones mask the keys past its end.
Value stated_mask(OnnxNode& node, const Size& keys) {
  const Value mask = node.optional_input(3);
  if (!mask || node.opset() < 24 || mask.rank() == 0) return mask;
  return padded_keys(mask, keys,
                     mask.dtype() == DType::Bool ? 0 : -std::numeric_limits<double>::infinity());
}

// Takes out the keys that a bias masks, so that a row of them gives zeros whatever its products
// are. As in ONNX Runtime, the lowest finite number masks too.
Value without_masked_keys(Value scores, Value bias) {
  if (!bias || !is_float(bias.dtype())) return scores;
  const double largest = bias.dtype() == DType::F64   ? std::numeric_limits<double>::max()
                         : bias.dtype() == DType::F32 ? std::numeric_limits<float>::max()
                                                      : float_format(bias.dtype()).largest();
  const Value wide = broadcast_to(ops::widened(bias), scores.shape());
  return ops::select(ops::less_equal(wide, scalar_like(wide, -largest)),
                     scalar_like(scores, -std::numeric_limits<double>::infinity()), scores);
}

// Which keys the lengths, the causal flag and the window allow each query. Null for all.
Value keys_in_reach(OnnxNode& node, Value scores) {
  Graph& graph = node.graph();
  const Value key = key_positions(scores);
  const Value past = node.optional_input(4);
  // How many keys come before the first query.
  Value offset = ops::size_value(graph, past ? past.size(2) : 0);
  Value allowed;
  if (node.optional_input(6)) {
    const Value lengths = for_each_item(node.shaped(6, {scores.size(0)}));
    if (!past) offset = lengths - ops::size_value(graph, scores.size(2));
    allowed = ops::less(key, lengths);
  }
  const Value query = query_positions(scores) + offset;
  const auto window = [&](std::string_view side) {
    const int64_t size = node.integer(side, -1);
    if (size < -1) fail("expected a {} of -1 or more, but got {}", side, size);
    return size < 0 ? Value() : ops::size_value(graph, size);
  };
  if (node.flag("is_causal")) allowed = ops::both_if_any(allowed, ops::less_equal(key, query));
  if (const Value size = window("left_window_size"))
    allowed = ops::both_if_any(allowed, ops::less_equal(query - key, size));
  if (const Value size = window("right_window_size"))
    allowed = ops::both_if_any(allowed, ops::less_equal(key - query, size));
  return allowed;
}

std::vector<Value> attention(OnnxNode& node) {
  if (!node.optional_input(4) != !node.optional_input(5))
    fail("past_key and past_value must come together");
  const Value queries = by_heads(node, node.input(0), "q_num_heads");
  const Value keys =
      after_past(node.optional_input(4), by_heads(node, node.input(1), "kv_num_heads"));
  const Value values =
      after_past(node.optional_input(5), by_heads(node, node.input(2), "kv_num_heads"));
  const Value products = scaled_products(node, queries, keys);
  const Value capped = ops::soft_cap(products, node.real("softcap", 0));

  const Value mask = stated_mask(node, products.size(3));
  const Value bias = mask && mask.dtype() != DType::Bool ? mask : Value();
  const Value allowed = ops::both_if_any(bias ? Value() : mask, keys_in_reach(node, products));
  const Value biased = ops::masked(plus_bias(capped, bias), allowed);
  const Value scores = without_masked_keys(biased, bias);
  const Value weights = ops::attention_weights(in_softmax_precision(node, scores));
  const Value result = cast(ops::attend(weights, values), queries.dtype());

  std::vector<Value> results = {node.input(0).rank() == 3 ? ops::merge_heads(result) : result, keys,
                                values};
  const int64_t stage = node.integer("qk_matmul_output_mode", 0);
  if (!node.has_output(3)) return results;
  if (stage < 0 || stage > 3)
    fail("expected a qk_matmul_output_mode from 0 to 3, but got {}", stage);
  const std::vector<Value> stages = {products, capped, biased, weights};
  results.push_back(cast(stages[stage], queries.dtype()));
  return results;
}

Value flex_attention(OnnxNode& node) {
  const Value products = scaled_products(node, node.input_of_rank(0, 4), node.input_of_rank(1, 4));
  const int64_t precision = node.integer("softmax_precision", 0);
  const DType dtype = precision == 0 ? products.dtype() : to_dtype(precision);
  const auto modified = [&](std::string_view subgraph, Value x) {
    if (!node.has(subgraph)) return x;
    const Data results = node.subgraph(subgraph, {cast(x, dtype)});
    if (results.size() != 1)
      fail("expected 1 result from {}, but got {}", subgraph, results.size());
    return broadcast_to(cast(tensor_of(results[0], subgraph), x.dtype()), x.shape());
  };
  const Value scores = modified("score_mod", in_softmax_precision(node, products));
  return ops::attend(modified("prob_mod", ops::softmax(scores, {3})), node.input_of_rank(2, 4));
}

}  // namespace

Operators attention_operators() {
  return {
      {"Attention", attention},
      {"ai.onnx.preview.FlexAttention", flex_attention},
  };
}

}  // namespace gw::onnx
