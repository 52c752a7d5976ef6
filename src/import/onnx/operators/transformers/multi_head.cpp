// ONNX Runtime's attention operators whose masks are penalties, and whose heads share no keys.
#include <limits>

#include "base/error.h"
#include "import/common/views.h"
#include "import/onnx/operators/transformers/families.h"
#include "import/onnx/operators/transformers/heads.h"
#include "ops/attention.h"
#include "ops/elementary.h"
#include "ops/indexing.h"
#include "ops/quantisation.h"
#include "ops/statistics.h"

namespace gw::onnx {
namespace {

struct Operands {
  Value queries;
  Value keys;  // These and the values start with the past.
  Value values;
  Size past = 0;
  Value mask;
  Value bias;
};

// A vector starts with each item's length. One of twice the batch's size goes on with the starts.
Value keys_between(Value bounds, Value scores) {
  Graph& graph = scores.graph();
  const Size& batch = scores.size(0);
  const Size& count = bounds.size(0);
  const Value key = key_positions(scores);
  const Value before_end = ops::less(key, for_each_item(slice(bounds, 0, 0, batch)));
  if (count == batch) return before_end;
  if (is_static({count, batch}) && count != batch * 2 && count != batch * 3 + 2) {
    fail("a padding mask of {} doesn't suit a batch of {}", to_string(bounds.type()),
         to_string(batch));
  }
  const Value starts = for_each_item(slice(bounds, 0, count - batch, batch));
  const Value has_starts =
      ops::equal(ops::size_value(graph, count), ops::size_value(graph, batch * 2));
  return ops::both(before_end,
                   ops::either(ops::negation(has_starts), ops::less_equal(starts, key)));
}

// A padding mask holds bounds, or a flag for each key or each score.
Value keys_allowed(Value mask, Value scores) {
  if (mask.rank() == 1) return keys_between(mask, scores);
  if (mask.rank() == 2) return ops::unsqueeze(ops::less(0, mask), {1, 2});
  if (mask.rank() == 3) return ops::unsqueeze(ops::less(0, mask), {1});
  fail_unsupported("a padding mask of {} isn't supported", to_string(mask.type()));
}

// What the masks and the bias add to the scores, or null. The penalties are finite, so they decide
// what a row of padding attends to.
Value penalties(OnnxNode& node, const Operands& operands, Value scores) {
  Graph& graph = node.graph();
  const Value zero = scalar_like(scores, 0);
  const Value padding = scalar_like(scores, node.real("mask_filter_value", -10000));
  Value sum =
      operands.mask ? ops::select(keys_allowed(operands.mask, scores), zero, padding) : Value();
  if (node.flag("unidirectional")) {
    const Value query = query_positions(scores);
    Value is_seen =
        ops::less_equal(key_positions(scores), query + ops::size_value(graph, operands.past));
    // The last query sees every key, also where there are more keys than queries.
    if (scores.size(3) != operands.past + scores.size(2))
      is_seen = ops::either(is_seen, ops::equal(query, ops::size_value(graph, scores.size(2) - 1)));
    sum = ops::select(is_seen, sum ? sum : zero,
                      scalar_like(scores, std::numeric_limits<float>::lowest()));
  }
  if (!operands.bias) return sum;
  return sum ? sum + cast(operands.bias, sum.dtype()) : operands.bias;
}

// The result, and the scores.
std::pair<Value, Value> attend(OnnxNode& node, const Operands& operands) {
  const Value products =
      ops::attention_scores(operands.queries, operands.keys, nonzero_scale(node));
  const Value scores = plus_bias(products, penalties(node, operands, products));
  return {ops::merge_heads(ops::attend(ops::softmax(scores, {3}), operands.values)),
          cast(scores, operands.queries.dtype())};
}

// `parts` are the projected queries, keys and values. The cache stacks keys and values.
std::vector<Value> self_attention(OnnxNode& node, std::vector<Value> parts, size_t cache,
                                  Value mask, Value bias) {
  node.expect_default("do_rotary", 0);
  node.expect_default("past_present_share_buffer", 0);
  for (Value& part : parts) part = ops::split_heads(part, node.integer("num_heads"));
  Size past = 0;
  if (node.optional_input(cache)) {
    const Value both = node.input_of_rank(cache, 5);
    past = both.size(3);
    for (const int i : {1, 2}) parts[i] = after_past(ops::pick(both, 0, i - 1), parts[i]);
  }
  std::vector<Value> results = {
      attend(node, {parts[0], parts[1], parts[2], past, mask, bias}).first};
  if (node.has_output(1)) results.push_back(ops::stack({parts[1], parts[2]}, 0));
  return results;
}

std::vector<Value> projecting_attention(OnnxNode& node) {
  node.ignore("rotary_embedding_dim");
  node.optional_input(6);  // The past's length matters only to a shared buffer.
  const Value weights = node.input_of_rank(1, 2);
  const Dims stated = node.integers("qkv_hidden_sizes", Dims());
  const Shape widths = stated.empty() ? Shape(3, floor_div(weights.size(1), 3)) : to_shape(stated);
  if (widths.size() != 3) fail("expected 3 qkv_hidden_sizes, but got {}", to_string(widths));
  std::vector<Value> parts = split_into(weights, 1, widths);
  for (size_t i = 0; i < parts.size(); ++i) {
    parts[i] = matmul(node.input(0), parts[i]);
    if (node.optional_input(2))
      parts[i] = parts[i] + split_into(node.input_of_rank(2, 1), 0, widths)[i];
  }
  return self_attention(node, parts, 4, node.optional_input(3), node.optional_input(5));
}

std::vector<Value> quantised_attention(OnnxNode& node) {
  const Value weights = node.input_of_rank(1, 2);
  const Value sums = ops::integer_matmul({node.input_of_rank(0, 3), {}, node.optional_scalar(6)},
                                         {weights, {}, node.optional_input(7)});
  const Value scale = node.scalar(3) * node.input(4);
  const Value projected = cast(sums, scale.dtype()) * scale + node.shaped(2, {weights.size(1)});
  return self_attention(node, split_into(projected, 2, Shape(3, floor_div(weights.size(1), 3))), 8,
                        node.optional_input(5), {});
}

// Each past position of a beam comes from the beam of its item that `sources` names. That is
// [items, beams, positions].
Value following_beams(Value cache, Value sources, const Size& past) {
  Graph& graph = cache.graph();
  const Shape places = {cache.size(0), cache.size(1), cache.size(2)};
  const Value beam = ops::positions(graph, places, 0);
  const Value place = ops::positions(graph, places, 2);
  const Value first = beam - ops::remainder(beam, ops::size_value(graph, sources.size(1)));
  const Value source = reshape(slice(sources, 2, 0, places[2]), {places[0], 1, places[2]});
  const Value row = ops::select(ops::less(place, ops::size_value(graph, past)),
                                first + cast(source, DType::I64), beam);
  return ops::gather(cache, 0, {row, ops::positions(graph, places, 1), place});
}

// Where an operator has its optional inputs.
struct Ports {
  size_t projection_bias;
  size_t mask;
  size_t score_bias;
  size_t past_key;
  size_t past_value;
  size_t past_length;
  size_t beam_sources;
};

// The queries, keys and values by heads. Those that come split into heads include their bias.
std::vector<Value> biased_heads(OnnxNode& node, size_t bias) {
  std::vector<Value> parts = {node.input_of_rank(0, 3), node.input(1), node.input(2)};
  Size start = 0;
  for (Value& part : parts) {
    if (node.optional_input(bias) && part.rank() == 3) {
      part = part + slice(node.input_of_rank(bias, 1), 0, start, part.size(2));
      start += part.size(2);
    }
    part = by_heads(node, part, "num_heads");
  }
  return parts;
}

// A shared buffer is a cache of a fixed capacity, of which the past fills the start.
std::vector<Value> cached_attention(OnnxNode& node, const Ports& ports, bool shares_buffer) {
  const std::vector<Value> fresh = biased_heads(node, ports.projection_bias);
  if (!node.optional_input(ports.past_key) != !node.optional_input(ports.past_value))
    fail("past_key and past_value must come together");
  Operands operands{fresh[0],
                    fresh[1],
                    fresh[2],
                    0,
                    node.optional_input(ports.mask),
                    node.optional_input(ports.score_bias)};
  node.optional_input(ports.past_length);
  const bool has_beams = static_cast<bool>(node.optional_input(ports.beam_sources));
  if (node.optional_input(ports.past_key)) {
    operands.past = shares_buffer ? node.size(ports.past_length)
                                  : node.input_of_rank(ports.past_key, 4).size(2);
  }
  // Gives the present cache, and puts the past before `attended`.
  const auto cached = [&](size_t port, Value& attended) {
    if (!node.optional_input(port)) return attended;
    const Value past = node.input_of_rank(port, 4);
    if (!shares_buffer) return attended = after_past(past, attended);
    const Value start = for_each_item(reshape(node.scalar(ports.past_length), {1}));
    const Value present =
        node.keeps_caches() ? scattered(past, attended, start) : written(past, attended, start);
    attended = slice(present, 2, 0, operands.past + attended.size(2));
    if (has_beams)
      attended =
          following_beams(attended, node.input_of_rank(ports.beam_sources, 3), operands.past);
    return present;
  };
  const Value present_keys = cached(ports.past_key, operands.keys);
  const Value present_values = cached(ports.past_value, operands.values);
  const auto [result, scores] = attend(node, operands);
  return {result, present_keys, present_values, scores};
}

std::vector<Value> multi_head_attention(OnnxNode& node) {
  const Ports ports{.projection_bias = 3,
                    .mask = 4,
                    .score_bias = 5,
                    .past_key = 6,
                    .past_value = 7,
                    .past_length = 8,
                    .beam_sources = 9};
  return cached_attention(node, ports, static_cast<bool>(node.optional_input(ports.past_length)));
}

std::vector<Value> decoder_attention(OnnxNode& node) {
  node.ignore("output_qk");
  node.optional_input(8);  // The number of beams is also a size of their sources.
  const Ports ports{.projection_bias = 10,
                    .mask = 3,
                    .score_bias = 4,
                    .past_key = 5,
                    .past_value = 6,
                    .past_length = 7,
                    .beam_sources = 9};
  return cached_attention(node, ports, node.flag("past_present_share_buffer"));
}

}  // namespace

Operators multi_head_operators() {
  return {
      {"com.microsoft.Attention", projecting_attention},
      {"com.microsoft.DecoderMaskedMultiHeadAttention", decoder_attention},
      {"com.microsoft.MultiHeadAttention", multi_head_attention},
      {"com.microsoft.QAttention", quantised_attention},
  };
}

}  // namespace gw::onnx
