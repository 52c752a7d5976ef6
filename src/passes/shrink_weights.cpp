#include <algorithm>
#include <cmath>
#include <map>
#include <tuple>

#include "base/float_format.h"
#include "graph/builder.h"
#include "ops/quantisation.h"
#include "passes/channel_importance.h"
#include "passes/lossy.h"
#include "passes/translate.h"
#include "passes/weight_groups.h"
#include "passes/weight_uses.h"
#include "reference/interpreter.h"

namespace gw {
namespace {

using namespace passes;

// With fewer, the scales would take back most of what integers save.
constexpr int64_t shortest_group = 16;
// Of the weights that get bytes in place of 4 bits.
constexpr int64_t widened_group = 128;

bool all_within(std::span<const float> numbers, double limit) {
  return std::ranges::all_of(numbers, [&](float number) { return std::abs(number) <= limit; });
}

class Shrinker {
 public:
  Shrinker(DType dtype, int64_t group_size, bool fits)
      : dtype_(dtype), group_size_(group_size), fits_(fits) {}

  Graph shrink(const Graph& graph);

 private:
  // Floats have only codes.
  struct Small {
    Groups groups;
    int axis = 0;
    int64_t group_size = 0;
  };
  std::optional<Small> convert(const Tensor& stored, const WeightUse& use) const;
  // Null if the weights are better left alone.
  Value shrunk(Graph& graph, const Tensor& stored, const WeightUse& use);

  DType dtype_;
  int64_t group_size_;
  bool fits_;
  // Branches and loops have their own nodes for the weights that they share.
  std::map<std::tuple<const std::byte*, DType, Dims>, Small> converted_;
};

std::optional<Shrinker::Small> Shrinker::convert(const Tensor& stored, const WeightUse& use) const {
  const std::optional<int> axis = use.axis;
  if (bit_width(stored.dtype()) <= bit_width(dtype_)) return std::nullopt;
  if (is_integer(dtype_) && (!axis || stored.dims()[*axis] < shortest_group)) return std::nullopt;
  const Tensor weights = fold(Pointwise{Fn::Cast, DType::F32}, {&stored, 1});
  const double largest = is_float(dtype_) ? float_format(dtype_).largest() : 1e38;
  if (!all_within(weights.elements<float>(), largest)) return std::nullopt;
  if (is_float(dtype_)) return Small{{.codes = fold(Pointwise{Fn::Cast, dtype_}, {&weights, 1})}};

  const bool is_widened = fits_ && dtype_ == DType::U4 && use.is_sensitive;
  const DType dtype = is_widened ? DType::I8 : dtype_;
  const int64_t group = std::min(is_widened ? widened_group : group_size_, stored.dims()[*axis]);
  if (!fits_) return Small{span_groups(weights, *axis, group, dtype), *axis, group};
  std::vector<float> importance;
  if (dtype == DType::U4 && use.input) importance = channel_importance(use.input);
  return Small{quantise_groups(weights, *axis, group, dtype, importance), *axis, group};
}

Value Shrinker::shrunk(Graph& graph, const Tensor& stored, const WeightUse& use) {
  const std::tuple key(stored.data(), stored.dtype(), stored.dims());
  if (!converted_.contains(key)) {
    std::optional<Small> small = convert(stored, use);
    if (!small) return {};
    converted_.emplace(key, std::move(*small));
  }
  const Small& small = converted_.at(key);
  const auto& [codes, scales, zeros] = small.groups;
  if (is_float(dtype_)) return cast(constant(graph, codes), DType::F32);
  const auto spread = [&](Value parameter) {
    return ops::spread(parameter, to_shape(stored.dims()), small.axis, small.group_size);
  };
  return ops::dequantise({constant(graph, codes), spread(cast(constant(graph, scales), DType::F32)),
                          codes.dtype() == DType::I8 ? Value() : spread(constant(graph, zeros))});
}

Graph Shrinker::shrink(const Graph& graph) {
  const Weights weights = find_weights(graph);
  std::map<Value, Value> made;  // A tied table and its twin share their nodes.
  const auto made_for = [&](Graph& to, Value stored) {
    const auto [place, is_new] = made.try_emplace(stored);
    if (is_new) place->second = shrunk(to, stored.as<Constant>()->tensor, weights.at(stored));
    return place->second;
  };
  // What replaces a 16-bit weight is f32, as its users' casts would have made it.
  const auto replace = [&](Graph& to, Value original, Op op, std::vector<Value> operands) {
    if (const auto found = weights.find(original); found != weights.end()) {
      const Value twin = fits_ ? found->second.transposed_twin : Value();
      if (const Value small = made_for(to, twin ? twin : original)) {
        return twin ? transpose(small, {1, 0}) : small;
      }
    }
    if (!is_view(original) && !original.as<Gather>() && !original.is(Fn::Cast)) {
      for (size_t i = 0; i < operands.size(); ++i) {
        operands[i] = cast(operands[i], original.operand(i).dtype());
      }
    }
    return to.add(std::move(op), std::move(operands));
  };
  return translate(graph, replace, [&](const Graph& body) { return shrink(body); });
}

}  // namespace

Graph shrink_weights(const Graph& graph, DType dtype, int64_t group_size, bool fits) {
  return Shrinker(dtype, group_size, fits).shrink(graph);
}

}  // namespace gw
