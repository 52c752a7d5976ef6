// Gates on a residual stream, and hyper-connections, which give that stream several branches.
#include "base/error.h"
#include "import/onnx/operators/transformers/families.h"
#include "ops/activations.h"
#include "ops/elementary.h"
#include "ops/indexing.h"
#include "ops/statistics.h"

namespace gw::onnx {
namespace {

Value wide_input(OnnxNode& node, size_t position) { return ops::widened(node.input(position)); }

// Gives a result the type and the shape of the first input.
Value like_input(OnnxNode& node, Value result) {
  return reshape(cast(result, node.input(0).dtype()), node.input(0).shape());
}

Value unit_rms(OnnxNode& node, Value x) {
  return x * ops::inverse_rms(x, {x.rank() - 1}, node.real("epsilon", 1e-5));
}

Value gated_add(OnnxNode& node) { return node.input(0) + node.input(1) * node.input(2); }

Value scaled_silu(OnnxNode& node) {
  const Value x = wide_input(node, 0);
  const double alpha = node.real("alpha", 1);
  const Value scale = node.optional_scalar(1);
  return ops::swish(like_input(node, scale ? x * ops::widened(scale) : x * alpha), 1);
}

// The norm is over each run of the last axis that is as long as the scale.
Value gated_rms_norm(OnnxNode& node) {
  const Value x = wide_input(node, 0);
  expect_rank_at_least(x, 1);
  const Value scale = ops::widened(node.input_of_rank(1, 1));
  const Value runs =
      ops::split_axis(x, x.rank() - 1, {floor_div(x.size(-1), scale.size(0)), scale.size(0)});
  const Value gate = ops::widened(node.shaped(2, x.shape()));
  const bool is_sigmoid = node.choice("activation", {"silu", "swish", "sigmoid"}) == "sigmoid";
  return like_input(node, reshape(unit_rms(node, runs) * scale, x.shape()) *
                              (is_sigmoid ? ops::sigmoid(gate) : ops::swish(gate, 1)));
}

std::vector<Value> engram_gate(OnnxNode& node) {
  const Value keys = ops::widened(node.input_of_rank(0, 4));
  const Value queries = ops::widened(node.shaped(1, keys.shape()));
  const Value products =
      unit_rms(node, keys) * wide_input(node, 3) * (unit_rms(node, queries) * wide_input(node, 4));
  const Value match = reduce(Reduction::Sum, products, {3}) /
                      ops::sqrt(ops::size_value(node.graph(), keys.size(3), keys.dtype()));
  const Value gate =
      ops::sigmoid(ops::sign(match) * ops::sqrt(ops::maximum(ops::abs(match), 1e-6)));
  const Value gated = gate * ops::unsqueeze(ops::widened(node.input_of_rank(2, 3)), {2});
  std::vector<Value> results = {like_input(node, gated)};
  if (node.optional_input(5))
    results.push_back(like_input(node, unit_rms(node, gated) * wide_input(node, 5)));
  return results;
}

// The first input as [..., branches, features]. With num_branches, those two come as one axis.
Value branches_of(OnnxNode& node) {
  const Value x = wide_input(node, 0);
  const int64_t count = node.integer("num_branches", 0);
  if (count < 0) fail("expected a num_branches of 0 or more, but got {}", count);
  expect_rank_at_least(x, count == 0 ? 2 : 1);
  return count == 0 ? x : ops::split_axis(x, x.rank() - 1, {count, floor_div(x.size(-1), count)});
}

// An input with a number for each branch or each feature, to broadcast against the branches.
Value mix_for(OnnxNode& node, size_t position, Value branches) {
  const Value mix = wide_input(node, position);
  if (mix.rank() == branches.rank()) return mix;
  const Size& count = branches.size(-2);
  node.input_of_rank(position, branches.rank() - 1);
  return ops::split_axis(mix, mix.rank() - 1, {count, floor_div(mix.size(-1), count)});
}

Value branchwise_rms_norm(OnnxNode& node) {
  const Value x = branches_of(node);
  if (!node.optional_input(1)) return like_input(node, unit_rms(node, x));
  const Value scale = wide_input(node, 1);
  return like_input(
      node, unit_rms(node, x) * reshape(scale, {floor_div(scale.count(), x.size(-1)), x.size(-1)}));
}

Value mix_before(OnnxNode& node) {
  const Value x = branches_of(node);
  const int axis = x.rank() - 2;
  const Value sum = reduce(Reduction::Sum, x * mix_for(node, 1, x), {axis});
  return cast(ops::squeeze(sum, {axis}) * node.real("reduction_scale", 1), node.input(0).dtype());
}

Value mix_after(OnnxNode& node) {
  Value x = branches_of(node);
  const int axis = x.rank() - 2;
  const Value injected =
      mix_for(node, 2, x) * ops::unsqueeze(ops::widened(node.input_of_rank(1, axis + 1)), {axis});
  if (node.optional_input(3)) {
    const Value mix = node.input_of_rank(3, x.rank());
    x = matmul(ops::move_axis(ops::widened(mix), axis, axis + 1), x,
               widened_matmul(mix, node.input(0)));
  }
  return like_input(node, x + injected);
}

}  // namespace

Operators gate_operators() {
  return {
      {"com.microsoft.BranchwiseRMSNorm", branchwise_rms_norm},
      {"com.microsoft.EngramGate", engram_gate},
      {"com.microsoft.GatedAdd", gated_add},
      {"com.microsoft.GatedRMSNorm", gated_rms_norm},
      {"com.microsoft.HyperConnectionPostMix", mix_after},
      {"com.microsoft.HyperConnectionPreMix", mix_before},
      {"com.microsoft.ScaledSiLU", scaled_silu},
  };
}

}  // namespace gw::onnx
