// Norms together with the residual sum or the embeddings before them, or the activation after.
#include "base/error.h"
#include "import/onnx/operators/transformers/families.h"
#include "ops/activations.h"
#include "ops/elementary.h"
#include "ops/indexing.h"
#include "ops/quantisation.h"
#include "ops/statistics.h"
#include "ops/windows.h"

namespace gw::onnx {
namespace {

double small_epsilon(OnnxNode& node) { return node.real("epsilon", 1e-12); }

// The sum of narrow floats isn't rounded before the norm.
Value with_skip(OnnxNode& node, size_t bias) {
  Value x = ops::widened(node.input(0));
  expect_rank_at_least(x, 1);
  if (node.optional_input(bias)) x = x + ops::widened(node.input(bias));
  return x + ops::widened(node.input(1));
}

std::vector<Value> skip_layer_norm(OnnxNode& node) {
  const DType dtype = node.input(0).dtype();
  const Value sum = with_skip(node, 4);
  const auto [normal, mean, inverse_deviation] =
      ops::standardise(sum, {sum.rank() - 1}, small_epsilon(node));
  return {ops::scale_and_shift(normal, node.input(2), node.optional_input(3), dtype),
          cast(mean, DType::F32), cast(inverse_deviation, DType::F32), cast(sum, dtype)};
}

std::vector<Value> skip_rms_norm(OnnxNode& node) {
  const DType dtype = node.input(0).dtype();
  const Value sum = with_skip(node, 3);
  const Value factor = ops::inverse_rms(sum, {sum.rank() - 1}, small_epsilon(node));
  return {ops::scale_and_shift(sum * factor, node.input(2), {}, dtype),
          broadcast_to(scalar(node.graph(), DType::F32, 0), factor.shape()),
          cast(factor, DType::F32), cast(sum, dtype)};
}

// `real` gives the numbers for what was read from an input.
std::vector<Value> embedded(OnnxNode& node, Value places,
                            const std::function<Value(size_t, Value)>& real) {
  const Value words = node.input_of_rank(0, 2);
  const auto rows = [&](size_t table, Value indices) {
    return real(table, ops::take(node.input_of_rank(table, 2), 0, indices));
  };
  Value sum = rows(2, words) + rows(3, places ? places : node.graph().add(Iota{words.size(1)}));
  node.optional_input(4);
  if (node.optional_input(1)) sum = sum + rows(4, node.shaped(1, words.shape()));
  const Value mask = node.optional_input(7) ? node.shaped(7, words.shape())
                                            : broadcast_to(scalar_like(words, 0), words.shape());
  const Value lengths = reduce(Reduction::Sum, cast(ops::equal(mask, 1), DType::I32), {1});
  return {ops::layer_norm(sum, {2}, real(5, node.input(5)), real(6, node.input(6)),
                          small_epsilon(node)),
          ops::squeeze(lengths, {1}), sum};
}

std::vector<Value> embed_layer_norm(OnnxNode& node) {
  node.ignore("mask_index_type");
  return embedded(node, node.optional_input(8) ? node.input_of_rank(8, 2) : Value(),
                  [](size_t, Value x) { return x; });
}

// The five quantised inputs are followed by the mask, their scales, and their zero points.
std::vector<Value> quantised_embed_layer_norm(OnnxNode& node) {
  return embedded(node, {}, [&](size_t position, Value codes) {
    return ops::dequantise({codes, node.scalar(position + 6), node.scalar(position + 11)});
  });
}

Value group_norm(OnnxNode& node) {
  const bool is_last = node.flag("channels_last", true);
  const Value input = node.input_of_rank(0, 4);
  const Value x = is_last ? ops::to_channels_first(input) : input;
  Value y = ops::group_norm(x, node.integer("groups"), ops::along_axis(node.input(1), 1, 4),
                            ops::along_axis(node.input(2), 1, 4), node.real("epsilon", 1e-5));
  if (node.flag("activation")) y = ops::swish(y, 1);
  return is_last ? ops::to_channels_last(y) : y;
}

}  // namespace

Operators fused_norm_operators() {
  return {
      {"com.microsoft.EmbedLayerNormalization", embed_layer_norm},
      {"com.microsoft.GroupNorm", group_norm},
      {"com.microsoft.QEmbedLayerNormalization", quantised_embed_layer_norm},
      {"com.microsoft.SkipLayerNormalization", skip_layer_norm},
      {"com.microsoft.SkipSimplifiedLayerNormalization", skip_rms_norm},
  };
}

}  // namespace gw::onnx
