#include <algorithm>
#include <cmath>
#include <map>
#include <set>

#include "base/error.h"
#include "graph/builder.h"
#include "ops/quantisation.h"
#include "passes/constants.h"
#include "passes/lossy.h"
#include "passes/translate.h"
#include "reference/interpreter.h"

namespace gw {
namespace {

using namespace passes;

// A depthwise conv does too little with each byte to gain, and loses the most accuracy.
std::optional<KnownValue> quantisable_weights(Value value) {
  if ((!value.as<MatMul>() && !value.as<Conv>()) || value.dtype() != DType::F32)
    return std::nullopt;
  Value weights = value.operand(1);
  if (value.as<Conv>() ? weights.size(-2) == 1 : weights.rank() != 2) return std::nullopt;
  if (weights.is(Fn::Cast) && is_float(weights.operand(0).dtype())) weights = weights.operand(0);
  return weights.count() == 0 ? std::nullopt : KnownValue::of(weights);
}

// The left operands, each with its number.
std::map<Value, size_t> find_activations(const Graph& graph) {
  std::map<Value, size_t> numbers;
  for (const Value value : graph.values()) {
    if (quantisable_weights(value)) numbers.try_emplace(value.operand(0), numbers.size());
  }
  return numbers;
}

// With a scale for each column. No two neighbours in a column sum to more than 128, so that the
// faster multiply-add of x86 without VNNI can't saturate. Null if a weight isn't finite.
Value quantised_weights(Graph& graph, const Tensor& stored) {
  const Tensor weights = fold(Pointwise{Fn::Cast, DType::F32}, {&stored, 1});
  const std::span<const float> numbers = weights.elements<float>();
  const int64_t columns = weights.dims().back();
  Tensor scales(DType::F32, {columns});
  const std::span<float> scale = scales.mutable_elements<float>();
  std::ranges::fill(scale, 1e-30F);
  for (int64_t i = 0; i < weights.count(); ++i) {
    const float pair = i / columns % 2 == 1 ? numbers[i] + numbers[i - columns] : 0;
    if (!std::isfinite(numbers[i] + pair)) return {};
    scale[i % columns] =
        std::max({scale[i % columns], std::abs(numbers[i]) / 127, std::abs(pair) / 127});
  }
  Tensor codes(DType::I8, weights.dims());
  for (int64_t i = 0; i < weights.count(); ++i) {
    codes.mutable_elements<int8_t>()[i] =
        static_cast<int8_t>(std::rint(numbers[i] / scale[i % columns]));
  }
  return ops::dequantise({constant(graph, codes), constant(graph, scales)});
}

Value quantised_activation(Value x, const ValueRange& range) {
  const double least = std::min(range.least, 0.0);
  const double span = std::max(range.most, 0.0) - least;
  const double scale = std::max(span / 255, 1e-30);
  const Value zero = scalar(x.graph(), DType::U8, std::rint(-least / scale));
  const Value codes = ops::quantise(x * (1 / scale), scalar_like(x, 1), zero, DType::U8);
  return ops::dequantise({codes, scalar_like(x, scale), zero});
}

}  // namespace

Graph with_range_outputs(const Graph& graph) {
  const std::map<Value, size_t> activations = find_activations(graph);
  std::vector<Value> watched(activations.size());
  Graph result =
      translate(graph, [&](Graph& to, Value original, Op op, std::vector<Value> operands) {
        const Value copy = to.add(std::move(op), std::move(operands));
        if (activations.contains(original)) watched[activations.at(original)] = copy;
        return copy;
      });
  result.clear_outputs();
  for (const Value value : watched) {
    for (const Reduction extreme : {Reduction::Min, Reduction::Max}) {
      result.add_output(std::to_string(result.outputs().size()),
                        reduce(extreme, reshape(value, {value.count()}), {0}));
    }
  }
  return result;
}

Graph quantise_products(const Graph& graph, std::span<const ValueRange> ranges) {
  const std::map<Value, size_t> activations = find_activations(graph);
  if (ranges.size() != activations.size()) {
    fail("the model has {} tensors to quantise, but {} were calibrated", activations.size(),
         ranges.size());
  }
  // What a conv reads as bytes, a residual add reads as bytes too, so no f32 copy is stored.
  std::set<Value> conv_inputs;
  for (const Value value : graph.values()) {
    if (value.as<Conv>() && quantisable_weights(value)) conv_inputs.insert(value.operand(0));
  }
  std::map<Value, Value> quantised;
  return translate(graph, [&](Graph& to, Value original, Op op, std::vector<Value> operands) {
    if (const std::optional<KnownValue> known = quantisable_weights(original)) {
      if (const Value weights = quantised_weights(to, known->compute())) {
        operands = {quantised.at(original.operand(0)), weights};
      }
    }
    for (size_t i = 0; i < operands.size() && original.is(Fn::Add); ++i) {
      if (conv_inputs.contains(original.operand(i)))
        operands[i] = quantised.at(original.operand(i));
    }
    const Value copy = to.add(std::move(op), std::move(operands));
    if (const auto found = activations.find(original); found != activations.end()) {
      quantised[original] = quantised_activation(copy, ranges[found->second]);
    }
    return copy;
  });
}

}  // namespace gw
