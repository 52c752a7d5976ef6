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

// No two neighbours in a column may sum to more, so that the faster multiply-add of x86 without
// VNNI can't saturate.
constexpr int largest_pair = 128;

// Rounding errors that lean one way add up over inputs that are mostly positive. So this rounds the
// other way the few weights that are nearest to a tie, until the errors of a run cancel.
void cancel_errors(std::span<const float> steps, std::span<int> codes, size_t first,
                   size_t stride) {
  std::vector<size_t> rows;
  float total = 0;
  for (size_t row = first; row < steps.size(); row += stride) {
    rows.push_back(row);
    total += static_cast<float>(codes[row]) - steps[row];
  }
  const int sign = total > 0 ? 1 : -1;
  const auto lean = [&](size_t row) {
    return static_cast<float>(sign) * (static_cast<float>(codes[row]) - steps[row]);
  };
  std::erase_if(rows, [&](size_t row) { return lean(row) <= 0; });
  const auto flips = std::min<ptrdiff_t>(std::lround(std::abs(total)), std::ssize(rows));
  std::ranges::partial_sort(rows, rows.begin() + flips, std::greater<>(), lean);
  for (const size_t row : std::span(rows).first(flips)) {
    const int flipped = codes[row] - sign;
    const int partner = (row ^ 1) < codes.size() ? codes[row ^ 1] : 0;
    if (std::abs(flipped) <= 127 && std::abs(flipped + partner) <= largest_pair)
      codes[row] = flipped;
  }
}

// How far each of two neighbours must move to keep their sum within `limit`.
float overshoot(std::span<const float> column, size_t row, float limit) {
  const float sum = column[row] + ((row ^ 1) < column.size() ? column[row ^ 1] : 0);
  return (sum - std::clamp(sum, -limit, limit)) / 2;
}

// The weight that gets the largest code. A higher one rounds all more coarsely, and a lower one
// moves more pairs, so this takes the least squared error.
float best_limit(std::span<const float> column) {
  const float largest =
      std::max(std::abs(std::ranges::max(column, {}, [](float x) { return std::abs(x); })), 1e-28F);
  return largest *
         std::ranges::min({1.0F, 1.1F, 1.2F, 1.35F, 1.5F, 1.75F, 2.0F}, {}, [&](float factor) {
           double error = static_cast<double>(column.size()) * factor * factor / (127 * 127 * 12);
           for (size_t row = 0; row < column.size(); ++row) {
             const double moved = overshoot(column, row, factor * largest) / largest;
             error += moved * moved;
           }
           return error;
         });
}

// Writes the codes of one column, whose rows are [tap][channel], and gives its scale.
float quantise_column(std::span<float> column, size_t channels, std::span<int> codes) {
  const float limit = best_limit(column);
  const float scale = limit / 127;
  for (size_t row = 0; row < column.size(); ++row) {
    codes[row] = static_cast<int>(std::rint((column[row] - overshoot(column, row, limit)) / scale));
  }
  for (float& weight : column) weight /= scale;
  // The taps of one channel see much the same input, so their errors cancel best.
  for (size_t channel = 0; channel < channels && channels < column.size(); ++channel) {
    cancel_errors(column, codes, channel, channels);
  }
  cancel_errors(column, codes, 0, 1);
  return scale;
}

// With a scale for each column. Null if a weight isn't finite, or is nearly too large to be.
Value quantised_weights(Graph& graph, const Tensor& stored) {
  const Tensor weights = fold(Pointwise{Fn::Cast, DType::F32}, {&stored, 1});
  const std::span<const float> numbers = weights.elements<float>();
  if (!std::ranges::all_of(numbers, [](float number) { return std::abs(number) < 1e38F; }))
    return {};
  const int64_t columns = weights.dims().back();
  Tensor scales(DType::F32, {columns});
  Tensor codes(DType::I8, weights.dims());
  std::vector<float> column(weights.count() / columns);
  std::vector<int> rounded(column.size());
  for (int64_t i = 0; i < columns; ++i) {
    for (size_t row = 0; row < column.size(); ++row) column[row] = numbers[row * columns + i];
    scales.set_double(i, quantise_column(column, weights.dims().end()[-2], rounded));
    for (size_t row = 0; row < column.size(); ++row) {
      codes.mutable_elements<int8_t>()[row * columns + i] = static_cast<int8_t>(rounded[row]);
    }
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
