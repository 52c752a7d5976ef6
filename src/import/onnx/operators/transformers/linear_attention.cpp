// Linear attention and gated delta networks.
#include "ops/linear_attention.h"

#include "base/error.h"
#include "import/common/views.h"
#include "import/onnx/operators/transformers/families.h"
#include "import/onnx/operators/transformers/heads.h"
#include "ops/activations.h"
#include "ops/elementary.h"
#include "ops/indexing.h"
#include "ops/ragged.h"

namespace gw::onnx {
namespace {

using Trace = ops::LinearAttention::Trace;

// Which of the decay and the rate, at these inputs, the update rule uses. The others are null.
std::pair<Value, Value> gates(OnnxNode& node, size_t decay, size_t rate) {
  const std::string rule = node.choice("update_rule", {"gated_delta", "gated", "delta", "linear"});
  node.ignore("chunk_size");
  const auto gate = [&](size_t position, bool is_used) {
    node.optional_input(position);
    return is_used ? ops::widened(node.input(position)) : Value();
  };
  return {gate(decay, rule.starts_with("gated")), gate(rate, rule.ends_with("delta"))};
}

Value scaled(OnnxNode& node, Value outputs, const Size& depth) {
  if (const std::optional<double> scale = nonzero_scale(node)) return outputs * *scale;
  return outputs * (1 / ops::sqrt(ops::size_value(node.graph(), depth, outputs.dtype())));
}

Value in_heads(Value x, const Size& heads) {
  if (x.rank() != 3 || provably_at_most(heads, 0))
    fail("can't split {} into {} heads", to_string(x.type()), to_string(heads));
  return ops::split_axis(ops::widened(x), 2, {heads, floor_div(x.size(2), heads)});
}

// The state at this input, or zeros.
Value first_state(OnnxNode& node, size_t position, const Shape& shape, DType dtype) {
  return node.optional_input(position) ? cast(node.shaped(position, shape), dtype)
                                       : broadcast_to(scalar(node.graph(), dtype, 0), shape);
}

std::vector<Value> linear_attention(OnnxNode& node) {
  node.expect_default("state_window", 0);
  const int64_t shared = node.integer("kv_num_heads");
  const int64_t stated = node.integer("v_num_heads", 0);
  const Size heads = stated == 0 ? shared : stated;
  ops::LinearAttention layer{.queries = in_heads(node.input(0), node.integer("q_num_heads")),
                             .values = in_heads(node.input(2), heads)};
  const Size depth = layer.queries.size(3);
  const Value keys = node.input_of_rank(1, 3);
  layer.keys = in_heads(keys, depth.is_constant() ? floor_div(keys.size(2), depth) : shared);
  const auto [decay, rate] = gates(node, 4, 5);
  if (decay) layer.decay = in_heads(decay, heads);
  if (rate) layer.rate = ops::unsqueeze(ops::widened(node.input_of_rank(5, 3)), {3});
  layer.state = first_state(node, 3, {layer.values.size(0), heads, depth, layer.values.size(3)},
                            layer.values.dtype());
  if (node.has_output(2)) layer.trace = Trace::States;

  const auto [outputs, state, states] = ops::linear_attention(layer, node.symbols());
  const DType stored = node.input(node.optional_input(3) ? 3 : 0).dtype();
  std::vector<Value> results = {
      cast(ops::merge_axes(scaled(node, outputs, depth), 2, 2), node.input(0).dtype()),
      cast(state, stored)};
  if (states) results.push_back(cast(states, stored));
  return results;
}

// The queries, keys and values as [tokens..., heads, features].
std::vector<Value> delta_operands(OnnxNode& node) {
  std::vector<Value> parts;
  if (node.optional_input(1)) {
    const int rank = node.input(0).rank() == 4 ? 4 : 3;
    for (const size_t position : {0, 1, 2})
      parts.push_back(ops::widened(node.input_of_rank(position, rank)));
    return parts;
  }
  const Value packed = ops::widened(node.input_of_rank(0, node.input(0).rank() == 3 ? 3 : 2));
  const int last = packed.rank() - 1;
  const Shape state = node.input_of_rank(6, 4).shape();
  const Size width = floor_div(packed.size(last) - state[1] * state[2], 2);
  parts = split_into(packed, last, {width, width, state[1] * state[2]});
  for (const int i : {0, 1})
    parts[i] = ops::split_axis(parts[i], last, {floor_div(width, state[3]), state[3]});
  parts[2] = ops::split_axis(parts[2], last, {state[1], state[2]});
  return parts;
}

Value unit_length(Value x) {
  return x * (1 / ops::sqrt(reduce(Reduction::Sum, x * x, {x.rank() - 1}) + 1e-12));
}

// The logarithm of the decay, from [tokens..., heads, 1 or features].
Value activated_decay(OnnxNode& node, Value decay) {
  const std::string kind =
      node.choice("gate_activation", {"none", "softplus", "qwen", "sigmoid", "kda"});
  const double lowest = node.real("gate_lower_bound", -5);
  for (const size_t position : {7, 8}) node.optional_input(position);
  if (!decay || kind == "none") return decay;
  const Size& heads = decay.size(-2);
  const auto for_each_head = [&](Value x) {
    return reshape(x, {heads, floor_div(x.count(), heads)});
  };
  const Value speed = ops::exp(for_each_head(node.input(7)));
  if (const Value bias = node.optional_input(8)) decay = decay + for_each_head(bias);
  if (kind == "softplus" || kind == "qwen") return -speed * ops::softplus(decay);
  return ops::sigmoid(speed * decay) * lowest;
}

// What replays each sequence's first steps: their decays, then their keys, then their updates.
Value replay(OnnxNode& node, const ops::LinearAttention& layer, Value updates, Value lengths) {
  const Size& batch = updates.size(0);
  const int64_t capacity = node.integer("state_update_capacity", 0);
  const Value zero = scalar_like(updates, 0);
  if (capacity == 0) return broadcast_to(zero, {batch, 0});
  Value counts = ops::minimum(cast(node.shaped(9, {batch}), DType::I64), lengths);
  if (const Value is_active = node.optional_scalar(10))
    counts = ops::select(ops::equal(is_active, 0), scalar_like(counts, 0), counts);
  const Value retention = layer.decay ? ops::exp(layer.decay)
                                      : broadcast_to(scalar_like(updates, 1),
                                                     {batch, updates.size(1), updates.size(2), 1});
  std::vector<Value> parts;
  for (const Value part : {retention, layer.keys, updates})
    parts.push_back(ops::merge_axes(ops::first_rows(part, counts, capacity, zero), 1, 3));
  return concat(parts, 1);
}

std::vector<Value> gated_delta_net(OnnxNode& node) {
  std::vector<Value> parts = delta_operands(node);
  const int rank = parts[0].rank();
  if (node.flag("qk_l2_norm")) parts = {unit_length(parts[0]), unit_length(parts[1]), parts[2]};
  auto [decay, rate] = gates(node, 4, 5);
  for (Value* gate : {&decay, &rate}) {
    if (*gate && gate->rank() == rank - 1) *gate = ops::unsqueeze(*gate, {rank - 1});
    if (*gate && gate->rank() != rank)
      fail("a gate of {} doesn't suit values of {}", to_string(gate->type()),
           to_string(parts[2].type()));
  }
  const bool is_squashed = node.choice("beta_activation", {"none", "sigmoid"}) == "sigmoid";
  if (rate && is_squashed) rate = ops::sigmoid(rate);

  // Tokens come by sequences, or packed. Packed sequences without offsets are equally long.
  std::optional<ops::Ragged> ragged;
  const Size tokens = parts[0].size(0);
  if (rank == 3 && node.optional_input(3)) ragged.emplace(node.input(3), tokens, node.symbols());
  const auto batched = [&](Value x) {
    if (!x || rank == 4) return x;
    if (ragged) return ragged->padded(x);
    const Size& batch = node.input_of_rank(6, 4).size(0);
    return ops::split_axis(x, 0, {batch, floor_div(tokens, batch)});
  };
  ops::LinearAttention layer{batched(parts[0]), batched(parts[1]), batched(parts[2]),
                             batched(activated_decay(node, decay)), batched(rate)};
  const Shape shape = layer.values.shape();
  const Size depth = layer.queries.size(3);
  // This operator's state has the values' features before the keys'.
  const Axes flipped = {0, 1, 3, 2};
  layer.state = transpose(
      first_state(node, 6, {shape[0], shape[2], shape[3], depth}, layer.values.dtype()), flipped);
  node.ignore("state_update_capacity");
  for (const size_t position : {9, 10}) node.optional_input(position);
  if (node.has_output(2)) layer.trace = Trace::Updates;

  const auto [outputs, state, updates] = ops::linear_attention(layer, node.symbols());
  Value result = cast(scaled(node, outputs, depth), node.input(0).dtype());
  if (rank == 3) result = ragged ? ragged->packed(result) : reshape(result, parts[2].shape());
  std::vector<Value> results = {result, transpose(state, flipped)};
  if (updates) {
    results.push_back(replay(node, layer, updates,
                             ragged ? ragged->lengths() : ops::size_value(node.graph(), shape[1])));
  }
  return results;
}

std::vector<Value> linear_attention_gate(OnnxNode& node) {
  const Value x = node.input(0);
  std::vector<Value> results = {
      cast(ops::softplus(ops::widened(x) + node.input(1)) * node.input(2), x.dtype())};
  if (const Value rate = node.optional_input(3))
    results.push_back(cast(ops::sigmoid(ops::widened(rate)), x.dtype()));
  return results;
}

}  // namespace

Operators linear_attention_operators() {
  return {
      {"LinearAttention", linear_attention},
      {"com.microsoft.GatedDeltaNet", gated_delta_net},
      {"com.microsoft.LinearAttention", linear_attention},
      {"com.microsoft.LinearAttentionGate", linear_attention_gate},
  };
}

}  // namespace gw::onnx
