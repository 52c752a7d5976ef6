// Mixtures of experts, and their routers.
#include "ops/experts.h"

#include <limits>

#include "base/error.h"
#include "import/onnx/operators/transformers/bit_fields.h"
#include "import/onnx/operators/transformers/families.h"
#include "ops/activations.h"
#include "ops/elementary.h"
#include "ops/indexing.h"
#include "ops/ordering.h"
#include "ops/statistics.h"

namespace gw::onnx {
namespace {

// One of an expert's two layers. Each value starts with an axis for the experts.
struct Layer {
  Value weights;  // [experts, outputs, inputs], as floats, as u4 codes or as bytes of codes.
  Value bias;
  Size inputs;
  Value scales;  // [experts, outputs, blocks], or null for floats.
  Value zeros;   // Codes like the scales, or null for the middle one.
  int64_t bits = 0;
};

Value apply(const Layer& layer, ops::Body& body, Value number, Value rows) {
  const auto own = [&](Value all) { return ops::take(body.capture(all), 0, number); };
  Value weights = own(layer.weights);
  if (layer.scales) {
    const auto for_each_weight = [&](Value all) {
      return ops::repeat_each(cast(own(all), DType::F32), 1, floor_div(layer.inputs, all.size(2)));
    };
    if (weights.dtype() != DType::U4) weights = bit_fields(weights, layer.bits, layer.inputs);
    const Value codes = cast(weights, DType::F32);
    weights =
        (layer.zeros ? codes - for_each_weight(layer.zeros) : codes - (1 << (layer.bits - 1))) *
        for_each_weight(layer.scales);
  }
  const MatMul op{as_operand_type((layer.scales ? layer.scales : weights).dtype())};
  const Value sums = matmul(rows, transpose(ops::widened(weights), {1, 0}), op);
  return layer.bias ? sums + ops::widened(own(layer.bias)) : sums;
}

std::string activation_of(OnnxNode& node) {
  return node.choice("activation_type", {"relu", "gelu", "silu", "identity", "swiglu"});
}

Value activated(OnnxNode& node, Value x) {
  const std::string kind = activation_of(node);
  const double alpha = node.real("activation_alpha", 1);
  const double beta = node.real("activation_beta", 0);
  const double limit = node.real("swiglu_limit", std::numeric_limits<double>::infinity());
  node.expect_default("swiglu_limit_after_activation", 0);
  const int64_t fusion = node.integer("swiglu_fusion", 0);
  if (kind == "relu") return ops::relu(x);
  if (kind == "gelu") return ops::gelu_tanh(x);
  if (kind == "silu") return ops::swish(x, 1);
  if (kind == "identity") return x;
  if (fusion != 1) fail_unsupported("swiglu_fusion = {} isn't supported; expected 1", fusion);
  const auto every_other = [&](int first) {
    return slice(x, 1, first, floor_div(x.size(1), 2), 2);
  };
  return ops::swish(ops::minimum(every_other(0), limit), alpha) *
         (ops::clamp(every_other(1), -limit, limit) + beta);
}

// The k experts with the largest logits.
Value best_experts(OnnxNode& node, Value logits, bool later_wins_ties) {
  node.ignore("use_sparse_mixer");  // So does ONNX Runtime on a CPU.
  const int64_t count = node.integer("k", 1);
  if (count < 1) fail("expected a k of at least 1, but got {}", count);
  if (!later_wins_ties) return ops::top_positions(logits, 1, count, true);
  return ops::size_value(node.graph(), logits.size(1) - 1) -
         ops::top_positions(ops::reverse(logits, 1), 1, count, true);
}

Value shares_of(Value logits, Value experts, bool add_up_to_one) {
  return add_up_to_one ? ops::softmax(ops::gather_elements(logits, experts, 1), {1})
                       : ops::gather_elements(ops::softmax(logits, {1}), experts, 1);
}

Size hidden_width(OnnxNode& node) {
  expect_rank_at_least(node.input(0), 2);
  return node.input(0).size(-1);
}

// [experts, outputs, inputs] of both layers, from how many weights the second has. Older models
// state other shapes for the same order of elements.
std::pair<Shape, Shape> layer_shapes(OnnxNode& node, const Size& weights) {
  const Size& experts = node.input_of_rank(1, 2).size(1);
  const Size hidden = hidden_width(node);
  const Size inner = floor_div(weights, experts * hidden);
  return {{experts, inner * (activation_of(node) == "swiglu" ? 2 : 1), hidden},
          {experts, hidden, inner}};
}

Value mixed(OnnxNode& node, const ops::Routes& routes, const Layer& first, const Layer& second) {
  const Value x = node.input(0);
  const Value rows = reshape(ops::widened(x), {routes.experts.size(0), hidden_width(node)});
  const auto expert = [&](ops::Body& body, Value number, Value own) {
    return apply(second, body, number, activated(node, apply(first, body, number, own)));
  };
  const Value sums = ops::mix_experts(rows, routes, first.weights.size(0), expert, node.symbols());
  return reshape(cast(sums, x.dtype()), x.shape());
}

Value bias_of(OnnxNode& node, size_t position, const Shape& layer) {
  return node.optional_input(position) ? node.shaped(position, {layer[0], layer[1]}) : Value();
}

Value mixture(OnnxNode& node) {
  const Value logits = ops::widened(node.input_of_rank(1, 2));
  const Value experts = best_experts(node, logits, true);
  const Value shares = shares_of(logits, experts, node.flag("normalize_routing_weights"));
  const auto layer = [&](size_t weights, const Shape& shape) {
    return Layer{reshape(node.input(weights), shape), bias_of(node, weights + 1, shape), shape[2]};
  };
  const auto [first, second] = layer_shapes(node, node.input(4).count());
  return mixed(node, {experts, shares}, layer(2, first), layer(4, second));
}

int64_t weight_bits(OnnxNode& node, std::string_view attribute) {
  const int64_t bits = node.integer(attribute, node.integer("expert_weight_bits", 4));
  if (bits != 8 && (bits < 2 || bits > 4))
    fail("expected weights of 2, 3, 4 or 8 bits, but got {}", bits);
  return bits;
}

// The weights are followed by their scales and the bias.
Layer quantised_layer(OnnxNode& node, size_t weights, size_t zeros, int64_t bits,
                      const Shape& shape) {
  const Value scales = node.input(weights + 1);
  const bool has_blocks = scales.rank() == 3;
  const Size blocks = has_blocks ? scales.size(2) : 1;
  Layer layer{reshape(node.input(weights), {shape[0], shape[1], floor_div(shape[2] * bits, 8)}),
              bias_of(node, weights + 2, shape),
              shape[2],
              reshape(scales, {shape[0], shape[1], blocks}),
              {},
              bits};
  if (const Value stored = stored_bit_fields(layer.weights, bits)) layer.weights = stored;
  if (const int64_t block = node.integer("block_size", 0); block > 0 && has_blocks)
    node.graph().require({Requirement::Kind::Equal, blocks * block, shape[2]});
  if (node.optional_input(zeros)) {
    const Value bytes = node.input_of_rank(zeros, has_blocks ? 3 : 2);
    const Size count = has_blocks ? blocks : shape[1];
    const Value stored = stored_bit_fields(bytes, bits);
    layer.zeros = reshape(
        stored ? slice(stored, stored.rank() - 1, 0, count) : bit_fields(bytes, bits, count),
        layer.scales.shape());
  }
  return layer;
}

Value quantised_mixture(OnnxNode& node) {
  node.choice("quant_type", {"int"});
  // These are for GPUs, or allow a lower precision.
  for (const auto* name : {"weights_prepacked", "accuracy_level", "fc3_expert_weight_bits"})
    node.ignore(name);
  const Value logits = ops::widened(node.input_of_rank(1, 2));
  const int64_t first_bits = weight_bits(node, "fc1_expert_weight_bits");
  const int64_t second_bits = weight_bits(node, "fc2_expert_weight_bits");
  const bool normalises = node.flag("normalize_routing_weights");
  // ONNX Runtime's usual kernel normalises the logits' shares unasked, and breaks ties another way
  // than its kernel for 3 bits.
  const bool is_usual = first_bits != 3 && second_bits != 3;
  const Value experts = best_experts(node, logits, is_usual);
  Value shares = shares_of(logits, experts, normalises || is_usual);
  if (node.optional_input(14)) {
    shares = ops::gather_elements(ops::widened(node.shaped(14, logits.shape())), experts, 1);
    const Value sum = reduce(Reduction::Sum, shares, {1});
    if (normalises) shares = ops::select(ops::equal(sum, 0), sum, shares / sum);
  }
  const auto [first, second] =
      layer_shapes(node, floor_div(node.input(5).count() * 8, second_bits));
  return mixed(node, {experts, shares}, quantised_layer(node, 2, 11, first_bits, first),
               quantised_layer(node, 5, 12, second_bits, second));
}

// Whether each element is among the `count` largest along the last axis.
Value is_among_best(Value x, const Size& count) {
  const int last = x.rank() - 1;
  const Value best = ops::unsqueeze(ops::top_positions(x, last, count, true), {last});
  const Value place = ops::unsqueeze(ops::positions(x.graph(), x.shape(), last), {last + 1});
  return ops::squeeze(reduce(Reduction::Max, ops::equal(place, best), {last + 1}), {last + 1});
}

// The best experts of the best groups get the logarithm of their gate, and the rest a sentinel.
std::vector<Value> group_router(OnnxNode& node) {
  const Value x = node.input(0);
  expect_rank_at_least(x, 1);
  Value logits = ops::widened(ops::merge_axes(x, 0, x.rank() - 1));
  if (node.optional_input(2)) {
    const Value weights = node.input_of_rank(2, 2);
    logits = matmul(logits, transpose(ops::widened(weights), {1, 0}), widened_matmul(x, weights));
  }
  const Value gates = ops::sigmoid(logits);
  const Value scores = gates + node.shaped(1, {logits.size(1)});

  const int64_t groups = node.integer("n_group", 1);
  if (groups < 1) fail("expected an n_group of at least 1, but got {}", groups);
  const Value grouped = ops::split_axis(scores, 1, {groups, floor_div(scores.size(1), groups)});
  const Value leaders =
      ops::top_positions(grouped, 2, min(node.integer("group_topk", 2), grouped.size(2)), true);
  const Value merits = reduce(Reduction::Sum, ops::gather_elements(grouped, leaders, 2), {2});
  const Value is_open = is_among_best(ops::squeeze(merits, {2}), node.integer("topk_group", 1));
  const Value candidates =
      ops::select(ops::unsqueeze(is_open, {2}), grouped,
                  scalar_like(scores, -std::numeric_limits<double>::infinity()));
  const Value routed =
      ops::select(is_among_best(ops::merge_axes(candidates, 1, 2), node.integer("top_k")),
                  ops::log(ops::maximum(gates, 1e-20)),
                  scalar_like(gates, node.real("router_sentinel", -10000)));
  return {cast(routed, x.dtype()), scores, gates};
}

}  // namespace

Operators expert_operators() {
  return {
      {"com.microsoft.MoE", mixture},
      {"com.microsoft.MoEGroupRouter", group_router},
      {"com.microsoft.QMoE", quantised_mixture},
  };
}

}  // namespace gw::onnx
