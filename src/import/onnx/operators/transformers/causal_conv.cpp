// Depthwise convolutions over time, whose state is the samples before the input. Inside this file
// they are [batch, time, channels].
#include "base/error.h"
#include "import/onnx/operators/transformers/families.h"
#include "ops/activations.h"
#include "ops/elementary.h"
#include "ops/indexing.h"
#include "ops/ragged.h"

namespace gw::onnx {
namespace {

Value flipped(Value x) { return transpose(x, {0, 2, 1}); }

Geometry taps(OnnxNode& node) {
  const Size& count = node.input_of_rank(1, 3).size(2);
  if (!count.is_constant() || count == 0)
    fail("expected weights of a fixed length of at least 1, but it is {}", to_string(count));
  const int64_t dilation = node.integer("dilation", 1);
  if (dilation < 1) fail("expected a dilation of at least 1, but got {}", dilation);
  return {{count.constant()}, {1}, {dilation}, {0}, {0}};
}

Size history(OnnxNode& node) {
  const Geometry geometry = taps(node);
  return Size(geometry.window[0] - 1) * geometry.dilations[0];
}

// `samples` starts with the history. A sum of shifted copies also takes an input of no length.
Value convolved(OnnxNode& node, Value samples, size_t bias) {
  const Geometry geometry = taps(node);
  const Size& channels = samples.size(2);
  const Value weights = ops::widened(node.shaped(1, {channels, 1, geometry.window[0]}));
  const Size length = samples.size(1) - history(node);
  Value sum;
  for (int64_t tap = 0; tap < geometry.window[0]; ++tap) {
    const Value term = ops::widened(slice(samples, 1, tap * geometry.dilations[0], length)) *
                       reshape(slice(weights, 2, tap, 1), {channels});
    sum = sum ? sum + term : term;
  }
  if (node.optional_input(bias)) sum = sum + ops::widened(node.shaped(bias, {channels}));
  if (node.choice("activation", {"none", "silu", "swish"}) != "none") sum = ops::swish(sum, 1);
  return cast(sum, samples.dtype());
}

std::vector<Value> causal_conv(OnnxNode& node) {
  node.expect_default("ndim", 1);
  node.expect_default("state_channels_last", -1);
  for (const auto* name : {"state_window", "state_length", "state_update_capacity",
                           "input_channels", "input_channel_offset"}) {
    node.expect_default(name, 0);
  }
  // Channels that come last may have several axes.
  const bool is_last = node.flag("channels_last");
  const Value input = is_last ? node.input(0) : node.input_of_rank(0, 3);
  expect_rank_at_least(input, 3);
  Shape state = input.shape();
  state[is_last ? 1 : 2] = history(node);
  const auto inside = [&](Value x) {
    return is_last ? ops::merge_axes(x, 2, x.rank() - 2) : flipped(x);
  };
  const auto outside = [&](Value x, const Shape& shape) {
    return is_last ? reshape(x, shape) : flipped(x);
  };
  const Value past =
      node.optional_input(3) ? node.shaped(3, state) : broadcast_to(scalar_like(input, 0), state);
  const Value fresh = inside(input);
  const Value samples = concat({inside(past), fresh}, 1);
  return {outside(convolved(node, samples, 2), input.shape()),
          outside(slice(samples, 1, fresh.size(1), history(node)), state)};
}

std::vector<Value> ragged_causal_conv(OnnxNode& node) {
  node.expect_default("group_size", 1);
  node.expect_default("delta_offset", 0);
  const Value input = node.input_of_rank(0, 2);
  const ops::Ragged ragged(node.input(2), input.size(0), node.symbols());
  const Value fresh = ragged.padded(input);
  const Size& batch = fresh.size(0);
  const Value samples =
      concat({flipped(node.shaped(4, {batch, input.size(1), history(node)})), fresh}, 1);
  Value counts = ragged.lengths();
  if (node.optional_input(5))
    counts = ops::minimum(counts, cast(node.shaped(5, {batch}), DType::I64));
  return {ragged.packed(convolved(node, samples, 3)),
          flipped(ops::rows_from(samples, ragged.lengths(), history(node))),
          ops::first_rows(fresh, counts, node.integer("state_update_capacity", 0),
                          scalar_like(input, 0))};
}

}  // namespace

Operators causal_conv_operators() {
  return {
      {"CausalConvWithState", causal_conv},
      {"com.microsoft.CausalConvWithState", causal_conv},
      {"com.microsoft.VarlenCausalConvWithState", ragged_causal_conv},
  };
}

}  // namespace gw::onnx
