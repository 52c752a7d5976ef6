// Attention and rotary embeddings, as ONNX and as ONNX Runtime's com.microsoft domain have them.
#include "ops/attention.h"

#include <limits>

#include "base/error.h"
#include "import/common/views.h"
#include "import/onnx/operators.h"
#include "ops/elementary.h"
#include "ops/indexing.h"

namespace gw::onnx {
namespace {

// [batch, heads, positions, features], from that or from rank 3.
Value by_heads(OnnxNode& node, Value x, std::string_view heads) {
  node.ignore(heads);
  return x.rank() == 4 ? x : ops::split_heads(x, node.integer(heads));
}

Value after_past(Value past, Value fresh) { return past ? concat({past, fresh}, 2) : fresh; }

Value for_each_item(Value vector) { return ops::along_axis(cast(vector, DType::I64), 0, 4); }

Value key_positions(Value scores) { return ops::positions(scores.graph(), scores.shape(), 3); }

Value plus(Value scores, Value bias) {
  return bias ? scores + broadcast_to(cast(bias, scores.dtype()), scores.shape()) : scores;
}

// Keys past the end of a short mask are masked.
Value full_mask(Value mask, Value scores) {
  if (!mask || mask.rank() == 0 || mask.size(-1) == scores.size(3)) return mask;
  const double fill = mask.dtype() == DType::Bool ? 0 : -std::numeric_limits<double>::infinity();
  const Size missing = scores.size(3) - mask.size(-1);
  mask.graph().require({Requirement::Kind::AtMost, 0, missing});
  return ops::pad_axis(mask, mask.rank() - 1, 0, missing, scalar_like(mask, fill));
}

std::vector<Value> attention(OnnxNode& node) {
  const Value queries = by_heads(node, node.input(0), "q_num_heads");
  const Value fresh_keys = by_heads(node, node.input(1), "kv_num_heads");
  const Value keys = after_past(node.optional_input(4), fresh_keys);
  const Value values =
      after_past(node.optional_input(5), by_heads(node, node.input(2), "kv_num_heads"));
  const Value products = ops::attention_scores(
      queries, keys, node.has("scale") ? std::optional(node.real("scale")) : std::nullopt);

  const Value mask = full_mask(node.optional_input(3), products);
  const bool is_bias = mask && mask.dtype() != DType::Bool;
  Value allowed = is_bias ? Value() : mask;
  if (node.flag("is_causal")) {
    const Value past = ops::size_value(node.graph(), keys.size(2) - fresh_keys.size(2));
    allowed = ops::both_if_any(allowed, ops::causal_mask(products, past));
  }
  if (const Value lengths = node.optional_input(6)) {
    allowed = ops::both_if_any(allowed, ops::less(key_positions(products), for_each_item(lengths)));
  }
  const Value biased = is_bias ? plus(products, mask) : products;
  const Value scores = ops::masked(ops::soft_cap(biased, node.real("softcap", 0)), allowed);
  // The softmax has at least the precision of f32 anyway.
  const bool needs_f64 = node.integer("softmax_precision", 0) == static_cast<int>(DType::F64);
  const Value weights = ops::attention_weights(needs_f64 ? cast(scores, DType::F64) : scores);
  const Value result = cast(ops::attend(weights, values), queries.dtype());

  const std::vector<Value> stages = {products, ops::masked(biased, allowed), scores, weights};
  const int64_t stage = node.integer("qk_matmul_output_mode", 0);
  if (stage < 0 || stage > 3)
    fail("expected a qk_matmul_output_mode from 0 to 3, but got {}", stage);
  return {node.input(0).rank() == 3 ? ops::merge_heads(result) : result, keys, values,
          cast(stages[stage], queries.dtype())};
}

// The tables are [positions, pairs] and the positions [batch, sequence]. Without positions, the
// tables are [batch, sequence, pairs].
Value rotate(Value x, Value cosines, Value sines, Value positions, bool interleaved,
             int64_t width) {
  const auto rows = [&](Value table) {
    if (table.rank() != (positions ? 2 : 3) || (positions && positions.rank() != 2)) {
      fail("expected {}, but the table is {}",
           positions ? "tables and positions of rank 2" : "tables of rank 3",
           to_string(table.type()));
    }
    table =
        slice(table, table.rank() - 1, 0, width > 0 ? Size(width / 2) : floor_div(x.size(3), 2));
    return ops::unsqueeze(positions ? ops::take(table, 0, positions) : table, {1});
  };
  return ops::rotate_pairs(x, rows(cosines), rows(sines), interleaved);
}

Value rotary_embedding(OnnxNode& node) {
  const Value result = rotate(by_heads(node, node.input(0), "num_heads"), node.input(1),
                              node.input(2), node.optional_input(3), node.flag("interleaved"),
                              node.integer("rotary_embedding_dim", 0));
  return node.input(0).rank() == 3 ? ops::merge_heads(result) : result;
}

Value microsoft_rotary_embedding(OnnxNode& node) {
  node.expect_default("is_packed_batching", 0);
  if (node.real("scale", 1) != 1)
    fail("scale = {} isn't supported; expected 1", node.real("scale"));
  const Value input = node.input(0);
  const Value cosines = node.input_of_rank(2, 2);
  expect_rank_at_least(input, 3);
  Size heads = node.integer("num_heads", 0);
  if (heads == 0) heads = floor_div(input.size(2), cosines.size(1) * 2);
  const Value x = input.rank() == 4 ? input : ops::split_heads(input, heads);
  Value positions = node.input(1);
  // A single position is that of the first token.
  if (positions.rank() < 2)
    positions = node.scalar(1) + ops::positions(node.graph(), {1, x.size(2)}, 1);
  const Value result = rotate(x, cosines, node.input(3), positions, node.flag("interleaved"),
                              node.integer("rotary_embedding_dim", 0));
  return input.rank() == 3 ? ops::merge_heads(result) : result;
}

Value microsoft_scores(OnnxNode& node, Value queries, Value keys) {
  const double scale = node.real("scale", 0);
  return ops::attention_scores(queries, keys, scale == 0 ? std::nullopt : std::optional(scale));
}

// A padding mask holds lengths, or ends and then starts, or a flag for each key or each score.
Value keys_allowed(Value mask, Value scores) {
  const Size& batch = scores.size(0);
  if (mask.rank() == 2) return ops::unsqueeze(ops::less(0, mask), {1, 2});
  if (mask.rank() == 3) return ops::unsqueeze(ops::less(0, mask), {1});
  if (mask.rank() != 1) fail("a padding mask of {} isn't supported", to_string(mask.type()));
  const Value key = key_positions(scores);
  const Value before_end = ops::less(key, for_each_item(slice(mask, 0, 0, batch)));
  if (mask.size(0) == batch * 2) {
    return ops::both(before_end, ops::less_equal(for_each_item(slice(mask, 0, batch, batch)), key));
  }
  mask.graph().require({Requirement::Kind::Equal, mask.size(0), batch});
  return before_end;
}

// What com.microsoft's Attention and MultiHeadAttention share.
Value padded_attention(OnnxNode& node, Value queries, Value keys, Value values, Value mask,
                       Value bias, const Size& past) {
  Value scores = plus(microsoft_scores(node, queries, keys), bias);
  const double penalty = node.real("mask_filter_value", -10000);
  if (mask) {
    scores = plus(scores, ops::select(keys_allowed(mask, scores), scalar_like(scores, 0),
                                      scalar_like(scores, penalty)));
  }
  if (node.flag("unidirectional")) {
    scores = ops::masked(scores, ops::causal_mask(scores, ops::size_value(node.graph(), past)));
  }
  return ops::merge_heads(ops::attend(ops::attention_weights(scores), values));
}

std::vector<Value> projecting_attention(OnnxNode& node) {
  node.expect_default("do_rotary", 0);
  node.expect_default("past_present_share_buffer", 0);
  const Value weights = node.input_of_rank(1, 2);
  const Shape widths = node.has("qkv_hidden_sizes") ? to_shape(node.integers("qkv_hidden_sizes"))
                                                    : Shape(3, floor_div(weights.size(1), 3));
  if (widths.size() != 3) fail("expected 3 qkv_hidden_sizes, but got {}", to_string(widths));
  std::vector<Value> parts = split_into(weights, 1, widths);
  for (size_t i = 0; i < parts.size(); ++i) {
    parts[i] = matmul(node.input(0), parts[i]);
    if (node.optional_input(2))
      parts[i] = parts[i] + split_into(node.input_of_rank(2, 1), 0, widths)[i];
    parts[i] = ops::split_heads(parts[i], node.integer("num_heads"));
  }
  Size past = 0;
  if (node.optional_input(4)) {
    const Value cache = node.input_of_rank(4, 5);
    past = cache.size(3);
    for (const int i : {1, 2}) parts[i] = after_past(ops::pick(cache, 0, i - 1), parts[i]);
  }
  std::vector<Value> results = {padded_attention(
      node, parts[0], parts[1], parts[2], node.optional_input(3), node.optional_input(5), past)};
  if (node.has_output(1)) results.push_back(ops::stack({parts[1], parts[2]}, 0));
  return results;
}

std::vector<Value> multi_head_attention(OnnxNode& node) {
  std::vector<Value> parts = {node.input_of_rank(0, 3), node.input(1), node.input(2)};
  Size start = 0;
  for (Value& part : parts) {
    // Keys and values that are already split into heads include their bias.
    if (part.rank() == 3 && node.optional_input(3)) {
      part = part + slice(node.input_of_rank(3, 1), 0, start, part.size(2));
      start += part.size(2);
    }
    part = by_heads(node, part, "num_heads");
  }
  const Value keys = after_past(node.optional_input(6), parts[1]);
  const Value values = after_past(node.optional_input(7), parts[2]);
  return {padded_attention(node, parts[0], keys, values, node.optional_input(4),
                           node.optional_input(5), keys.size(2) - parts[1].size(2)),
          keys, values};
}

// A cache of `length`: each item's `used` past positions, then the fresh ones, then zeros.
Value updated_cache(Value past, Value fresh, Value used, const Size& length) {
  Graph& graph = fresh.graph();
  const Value zero = scalar_like(fresh, 0);
  const Shape places = {fresh.size(0), fresh.size(1), length};
  const Value offset = ops::positions(graph, places, 2) - ops::squeeze(used, {3});
  const Value index = ops::clamp_index(offset, fresh.size(2));
  const Value moved = ops::gather(
      fresh, 0, {ops::positions(graph, places, 0), ops::positions(graph, places, 1), index});
  const Value rest = ops::select(ops::unsqueeze(ops::equal(offset, index), {3}), moved, zero);
  if (!past) return rest;
  return ops::select(ops::unsqueeze(ops::less(offset, 0), {3}),
                     ops::pad_axis(past, 2, 0, length - past.size(2), zero), rest);
}

std::vector<Value> grouped_inputs(OnnxNode& node) {
  const int64_t heads = node.integer("num_heads");
  const int64_t shared = node.integer("kv_num_heads");
  if (!node.optional_input(1)) {
    return split_into(ops::split_heads(node.input(0), Size(shared) * 2 + heads), 1,
                      {heads, shared, shared});
  }
  return {ops::split_heads(node.input(0), heads), ops::split_heads(node.input(1), shared),
          ops::split_heads(node.input(2), shared)};
}

std::vector<Value> group_query_attention(OnnxNode& node) {
  Graph& graph = node.graph();
  node.expect_default("qk_output", 0);
  if (node.integer("smooth_softmax", 0) == 1) fail("smooth_softmax = 1 isn't supported");
  std::vector<Value> parts = grouped_inputs(node);
  const Size fresh = parts[0].size(2);
  const Value lengths = for_each_item(reshape(node.input(5), {parts[0].size(0)})) + 1;
  // A first prompt may be padded, so an item can be shorter than it.
  const Value used = ops::maximum(lengths - ops::size_value(graph, fresh), 0);
  const Value places = used + ops::positions(graph, parts[0].shape(), 2);
  const bool interleaved = node.flag("rotary_interleaved");
  for (const size_t position : {7, 8, 9}) node.optional_input(position);
  for (int i = 0; i < 2 && node.flag("do_rotary"); ++i) {
    const Value cosines = node.input_of_rank(7, 2);
    if (!cosines.size(1).is_constant()) fail("the rotary tables need a fixed width");
    const Value stated = node.optional_input(9);
    parts[i] =
        rotate(parts[i], cosines, node.input(8), stated ? stated : ops::squeeze(places, {1, 3}),
               interleaved, cosines.size(1).constant() * 2);
  }
  const auto past = [&](size_t position) {
    return node.optional_input(position) ? node.input_of_rank(position, 4) : Value();
  };
  const Size length = max(node.size(6), past(3) ? past(3).size(2) : 0);
  const Value keys = updated_cache(past(3), parts[1], used, length);
  const Value values = updated_cache(past(4), parts[2], used, length);

  Value scores = ops::soft_cap(microsoft_scores(node, parts[0], keys), node.real("softcap", 0));
  if (const Value bias = node.optional_input(10)) scores = plus(scores, full_mask(bias, scores));
  const Value key = key_positions(scores);
  Value allowed = ops::both(ops::less_equal(key, places), ops::less(key, lengths));
  if (const int64_t window = node.integer("local_window_size", -1); window >= 0) {
    allowed = ops::both(allowed, ops::less(places - ops::size_value(graph, window), key));
  }
  const Value weights = ops::attention_weights(ops::masked(scores, allowed));
  return {ops::merge_heads(ops::attend(weights, values)), keys, values};
}

}  // namespace

Operators attention_operators() {
  return {
      {"Attention", attention},
      {"RotaryEmbedding", rotary_embedding},
      {"com.microsoft.Attention", projecting_attention},
      {"com.microsoft.GroupQueryAttention", group_query_attention},
      {"com.microsoft.MultiHeadAttention", multi_head_attention},
      {"com.microsoft.RotaryEmbedding", microsoft_rotary_embedding},
  };
}

}  // namespace gw::onnx
