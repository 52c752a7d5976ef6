#include <algorithm>
#include <cmath>
#include <map>
#include <tuple>

#include "base/checked.h"
#include "base/float_format.h"
#include "graph/builder.h"
#include "ops/quantisation.h"
#include "passes/constants.h"
#include "passes/lossy.h"
#include "passes/translate.h"
#include "reference/interpreter.h"

namespace gw {
namespace {

using namespace passes;

// With fewer, the scales would take back most of what integers save.
constexpr int64_t shortest_group = 16;

// For each stored weight, the axis that its first user sums or picks rows along, if that is known.
using Weights = std::map<Value, std::optional<int>>;

void note_weight(Value operand, std::optional<int> axis, Weights& weights) {
  for (; is_view(operand) || operand.is(Fn::Cast); operand = operand.operand(0)) {
    if (operand.as<Reshape>()) axis.reset();
    if (axis && operand.as<Transpose>()) axis = operand.as<Transpose>()->perm[*axis];
  }
  if (operand.as<Constant>() && is_float(operand.dtype()) && operand.dtype() != DType::F64 &&
      operand.count().constant() > small_constant) {
    weights.try_emplace(operand, axis);
  }
}

Weights find_weights(const Graph& graph) {
  Weights weights;
  for (const Value value : graph.values()) {
    if (value.as<MatMul>() || value.as<Conv>()) {
      note_weight(value.operand(1), value.operand(1).rank() - 2, weights);
    }
  }
  for (const Value value : graph.values()) {
    if (value.as<Gather>() && value.operand(0).rank() == 2 && value.as<Gather>()->axis == 0) {
      note_weight(value.operand(0), 1, weights);
    }
  }
  return weights;
}

bool all_within(std::span<const float> numbers, double limit) {
  return std::ranges::all_of(numbers, [&](float number) { return std::abs(number) <= limit; });
}

struct Groups {
  Tensor codes;
  Tensor scales;
  Tensor zeros;
};

// I8 is symmetric. U4 has so few codes that it pays to span just each group's own range. Scales are
// bf16, which has f32's range, and are rounded up before the codes are chosen.
Groups quantise_groups(const Tensor& weights, int axis, int64_t group_size, DType dtype) {
  Dims dims = weights.dims();
  const int64_t length = dims[axis];
  const int64_t inner = element_count(std::span(dims).subspan(axis + 1));
  const int64_t groups = dims[axis] = ceil_divide(length, group_size);
  Groups result{{dtype, weights.dims()}, {DType::BF16, dims}, {dtype, dims}};
  const std::span<const float> numbers = weights.elements<float>();
  const std::span<int8_t> codes = result.codes.mutable_elements<int8_t>();
  const bool is_symmetric = dtype == DType::I8;

  for (int64_t number = 0; number < result.scales.count(); ++number) {
    const int64_t start = number / inner % groups * group_size;
    const int64_t first = (number / inner / groups * length + start) * inner + number % inner;
    const int64_t end = first + std::min(group_size, length - start) * inner;
    float least = 0;
    float most = 0;
    for (int64_t i = first; i < end; i += inner) {
      least = std::min(least, numbers[i]);
      most = std::max(most, numbers[i]);
    }
    const double step = is_symmetric ? std::max(-least, most) / 127 : (most - least) / 15;
    result.scales.set_double(number, std::max(step * (1 + 0x1p-8), 1e-30));
    const auto inverse = static_cast<float>(1 / result.scales.double_at(number));
    const float zero = is_symmetric ? 0 : std::rint(-least * inverse);
    result.zeros.set_double(number, zero);
    for (int64_t i = first; i < end; i += inner) {
      const float code = std::rint(numbers[i] * inverse) + zero;
      codes[i] = static_cast<int8_t>(is_symmetric ? code : std::clamp(code, 0.0F, 15.0F));
    }
  }
  return result;
}

class Shrinker {
 public:
  Shrinker(DType dtype, int64_t group_size) : dtype_(dtype), group_size_(group_size) {}

  Graph shrink(const Graph& graph);

 private:
  // Floats have only codes.
  struct Small {
    Groups groups;
    int axis = 0;
    int64_t group_size = 0;
  };
  std::optional<Small> convert(const Tensor& stored, std::optional<int> axis) const;
  // Null if the weights are better left alone.
  Value shrunk(Graph& graph, const Tensor& stored, std::optional<int> axis);

  DType dtype_;
  int64_t group_size_;
  // Branches and loops have their own nodes for the weights that they share.
  std::map<std::tuple<const std::byte*, DType, Dims>, Small> converted_;
};

std::optional<Shrinker::Small> Shrinker::convert(const Tensor& stored,
                                                 std::optional<int> axis) const {
  if (bit_width(stored.dtype()) <= bit_width(dtype_)) return std::nullopt;
  if (is_integer(dtype_) && (!axis || stored.dims()[*axis] < shortest_group)) return std::nullopt;
  const Tensor weights = fold(Pointwise{Fn::Cast, DType::F32}, {&stored, 1});
  const double largest = is_float(dtype_) ? float_format(dtype_).largest() : 1e38;
  if (!all_within(weights.elements<float>(), largest)) return std::nullopt;
  if (is_float(dtype_)) return Small{{.codes = fold(Pointwise{Fn::Cast, dtype_}, {&weights, 1})}};
  const int64_t group = std::min(group_size_, stored.dims()[*axis]);
  return Small{quantise_groups(weights, *axis, group, dtype_), *axis, group};
}

Value Shrinker::shrunk(Graph& graph, const Tensor& stored, std::optional<int> axis) {
  const std::tuple key(stored.data(), stored.dtype(), stored.dims());
  if (!converted_.contains(key)) {
    std::optional<Small> small = convert(stored, axis);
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
                          dtype_ == DType::I8 ? Value() : spread(constant(graph, zeros))});
}

Graph Shrinker::shrink(const Graph& graph) {
  const Weights weights = find_weights(graph);
  // What replaces a 16-bit weight is f32, as its users' casts would have made it.
  const auto replace = [&](Graph& to, Value original, Op op, std::vector<Value> operands) {
    if (const auto found = weights.find(original); found != weights.end()) {
      const Tensor& stored = original.as<Constant>()->tensor;
      if (const Value small = shrunk(to, stored, found->second)) return small;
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

Graph shrink_weights(const Graph& graph, DType dtype, int64_t group_size) {
  return Shrinker(dtype, group_size).shrink(graph);
}

}  // namespace gw
