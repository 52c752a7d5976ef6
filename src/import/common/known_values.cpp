#include "import/common/known_values.h"

#include <algorithm>
#include <numeric>
#include <span>

#include "base/error.h"
#include "ops/elementary.h"
#include "reference/interpreter.h"

namespace gw {
namespace {

using Sizes = std::vector<Size>;

// Shapes, axes and the lengths of a split are far smaller. Larger values are data.
constexpr int64_t most_elements = 1024;
// Keeps a long chain of arithmetic on sizes from growing into a huge polynomial.
constexpr int most_atoms = 256;

bool is_small(Value value) {
  const auto is_short = [](const Size& size) { return size.constant() <= most_elements; };
  return is_static(value.shape()) && std::ranges::all_of(value.shape(), is_short) &&
         is_short(value.count());
}

bool is_simple(const Size& size) {
  int atoms = 0;
  for_each_atom(size, [&](const Size::Atom& /*atom*/) { ++atoms; });
  return atoms <= most_atoms;
}

Tensor to_tensor(const Sizes& sizes, const Shape& shape, DType dtype) {
  return Tensor::from_integers(dtype, static_dims(shape), static_dims(sizes));
}

// Rounds towards zero, as Fn::Div does.
std::optional<Size> quotient(const Size& dividend, const Size& divisor) {
  if (divisor.is_constant() && divisor.constant() < 0) return quotient(-dividend, -divisor);
  if (divisor == 0 || !provably_nonnegative(divisor)) return std::nullopt;
  return floor_div(max(dividend, 0), divisor) - floor_div(max(-dividend, 0), divisor);
}

std::optional<Size> converted(const Size& size, DType dtype) {
  if (dtype == DType::Bool) return 1 - is_at_most(size, 0) * is_at_most(0, size);
  if (size.is_constant()) return to_tensor({size}, {}, dtype).integer_at(0);
  // A size is taken to fit any type of 32 bits or more.
  const bool is_signed = is_float(dtype) || is_signed_integer(dtype);
  if (byte_width(dtype) < 4 || !(is_signed || provably_nonnegative(size))) return std::nullopt;
  return size;
}

std::optional<Size> apply_to_bools(Fn fn, std::span<const Size> in) {
  switch (fn) {
    case Fn::Not: return 1 - in[0];
    case Fn::And: return min(in[0], in[1]);
    case Fn::Or: return max(in[0], in[1]);
    case Fn::Xor: return max(in[0], in[1]) - min(in[0], in[1]);
    default: return std::nullopt;
  }
}

// The function on sizes, whose result has the type `dtype`. Bools are 0 and 1.
std::optional<Size> apply(Fn fn, DType dtype, std::span<const Size> in) {
  switch (fn) {
    case Fn::Cast: return converted(in[0], dtype);
    case Fn::Floor:
    case Fn::Ceil:
    case Fn::Round: return in[0];
    case Fn::Min: return min(in[0], in[1]);
    case Fn::Max: return max(in[0], in[1]);
    case Fn::Equal: return is_at_most(in[0], in[1]) * is_at_most(in[1], in[0]);
    case Fn::Less: return 1 - is_at_most(in[1], in[0]);
    case Fn::LessEqual: return is_at_most(in[0], in[1]);
    case Fn::Select: return in[0] * in[1] + (1 - in[0]) * in[2];
    default: break;
  }
  if (dtype == DType::Bool) return apply_to_bools(fn, in);
  // Floats round and unsigned integers wrap, which sizes don't.
  if (!is_signed_integer(dtype)) return std::nullopt;
  switch (fn) {
    case Fn::Neg: return -in[0];
    case Fn::Abs: return max(in[0], -in[0]);
    case Fn::Add: return in[0] + in[1];
    case Fn::Sub: return in[0] - in[1];
    case Fn::Mul: return in[0] * in[1];
    case Fn::Div: return quotient(in[0], in[1]);
    case Fn::Rem:
      if (const auto whole = quotient(in[0], in[1])) return in[0] - *whole * in[1];
      return std::nullopt;
    default: return std::nullopt;
  }
}

// Nothing where a size overflows: the graph's own arithmetic, which wraps, then stays in charge.
std::optional<Size> try_apply(Fn fn, DType dtype, std::span<const Size> in) try {
  std::optional<Size> result = apply(fn, dtype, in);
  return result && is_simple(*result) ? result : std::nullopt;
} catch (const Error&) {
  return std::nullopt;
}

std::optional<Size> combine_all(Reduction reduction, DType dtype, const Sizes& sizes) {
  std::optional<Size> result = sizes.front();
  for (size_t i = 1; result && i < sizes.size(); ++i) {
    result = try_apply(combiner(reduction), dtype, Sizes{*result, sizes[i]});
  }
  return result;
}

}  // namespace

Size is_at_most(const Size& lhs, const Size& rhs) {
  if (lhs.is_constant() && rhs.is_constant()) return lhs.constant() <= rhs.constant() ? 1 : 0;
  if (provably_at_most(lhs, rhs)) return 1;
  return min(max(rhs - lhs + 1, 0), 1);
}

Value sizes_as_value(Graph& graph, const Sizes& sizes, const Shape& shape, DType dtype) {
  if (is_static(sizes)) return constant(graph, to_tensor(sizes, shape, dtype));
  if (sizes.size() == 1) return reshape(ops::size_value(graph, sizes[0], dtype), shape);
  std::vector<Value> elements;
  for (const Size& size : sizes) elements.push_back(sizes_as_value(graph, {size}, {1}, dtype));
  return reshape(concat(elements, 0), shape);
}

std::optional<Tensor> KnownValues::tensor(Value value) {
  const auto* tensor = std::get_if<Tensor>(&known(value));
  return tensor ? std::optional(*tensor) : std::nullopt;
}

std::optional<Sizes> KnownValues::sizes(Value value) {
  if (const auto* sizes = std::get_if<Sizes>(&known(value))) return *sizes;
  const std::optional<Tensor> elements = tensor(value);
  if (!elements) return std::nullopt;
  Sizes sizes;
  for (int64_t i = 0; i < elements->count(); ++i) {
    const int64_t whole = elements->integer_at(i);
    if (static_cast<double>(whole) != elements->double_at(i)) return std::nullopt;
    sizes.emplace_back(whole);
  }
  return sizes;
}

Value KnownValues::folded(Value value) {
  // A repeated constant is already in its smallest form.
  const bool is_minimal = value.as<Constant>() || (splat_of(value) && value.count() != 1);
  if (is_float(value.dtype()) || is_minimal) return value;
  if (const auto elements = tensor(value)) return constant(value.graph(), *elements);
  const std::optional<Sizes> elements = sizes(value);
  return elements ? sizes_as_value(value.graph(), *elements, value.shape(), value.dtype()) : value;
}

// Works forwards, so that a long chain needs no deep recursion.
const KnownValues::Known& KnownValues::known(Value value) {
  while (known_.size() <= value.id()) {
    const Value next = value.graph().values()[known_.size()];
    Known result = evaluate(next);
    if (const auto* sizes = std::get_if<Sizes>(&result); sizes && is_static(*sizes)) {
      result = to_tensor(*sizes, next.shape(), next.dtype());
    }
    known_.push_back(std::move(result));
  }
  return known_[value.id()];
}

KnownValues::Known KnownValues::evaluate(Value value) {
  if (const auto* source = value.as<Constant>()) return source->tensor;
  if (const auto* source = value.as<SizeOf>()) return Sizes{source->size};
  if (value.as<Input>() || value.as<Window>() || value.as<Conv>() || !is_small(value)) return {};
  if (value.as<ReadSize>() || value.as<Suppress>() || value.as<Part>() || control_of(value.op()))
    return {};
  std::vector<Tensor> constants;
  for (const Value operand : value.operands()) {
    if (std::holds_alternative<std::monostate>(known(operand)) || !is_small(operand)) return {};
    if (auto elements = tensor(operand)) constants.push_back(std::move(*elements));
  }
  // An op can hold a symbol of its own, such as the start of a slice.
  if (const auto* slice = value.as<Slice>(); slice && !is_static(slice->starts)) return {};
  if (const auto* pad = value.as<Pad>(); pad && !is_static(pad->before)) return {};
  if (constants.size() == value.operands().size()) return fold(value.op(), constants);
  if (value.as<MatMul>() || value.as<Scatter>() || value.as<Scan>() || value.as<Sort>() ||
      value.as<Fourier>())
    return {};
  return value.as<Pointwise>() || value.as<Reduce>() ? calculate(value) : rearrange(value);
}

// Folds the op over the elements' positions, which tells where each size goes.
KnownValues::Known KnownValues::rearrange(Value value) {
  Sizes pool;
  std::vector<Tensor> operands;
  for (const Value operand : value.operands()) {
    const std::optional<Sizes> elements = sizes(operand);
    if (!elements) return {};
    if (value.as<Gather>() && !operands.empty()) {
      if (!is_static(*elements)) return {};
      operands.push_back(to_tensor(*elements, operand.shape(), DType::I64));
      continue;
    }
    Dims places(elements->size());
    std::iota(places.begin(), places.end(), std::ssize(pool));
    operands.push_back(Tensor::from_integers(DType::I64, static_dims(operand.shape()), places));
    pool.insert(pool.end(), elements->begin(), elements->end());
  }
  const Tensor places = fold(value.op(), operands);
  Sizes result;
  for (const int64_t place : places.elements<int64_t>()) result.push_back(pool[place]);
  return result;
}

KnownValues::Known KnownValues::calculate(Value value) {
  std::vector<Sizes> operands;
  for (const Value operand : value.operands()) {
    std::optional<Sizes> elements = sizes(operand);
    if (!elements) return {};
    operands.push_back(std::move(*elements));
  }
  if (const auto* reduce = value.as<Reduce>()) {
    if (value.count() != 1) return {};
    const std::optional<Size> total = combine_all(reduce->reduction, value.dtype(), operands[0]);
    return total ? Known(Sizes{*total}) : Known();
  }
  Sizes result;
  for (size_t i = 0; i < operands[0].size(); ++i) {
    Sizes arguments;
    for (const Sizes& operand : operands) arguments.push_back(operand[i]);
    const auto element = try_apply(value.as<Pointwise>()->fn, value.dtype(), arguments);
    if (!element) return {};
    result.push_back(*element);
  }
  return result;
}

}  // namespace gw
