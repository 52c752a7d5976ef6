// Identities of scalar functions. Each holds for NaN and infinity, so x * 0.0 and x - x stay.
#include <cmath>

#include "graph/builder.h"
#include "passes/constants.h"
#include "passes/rules.h"

namespace gw::passes {
namespace {

bool is_all_ones(const Tensor& element) {
  return element == Tensor::from_integers(element.dtype(), {}, Dims{-1});
}

// Whether fn(x, element) is x.
bool is_neutral(Fn fn, const Tensor& element) {
  switch (fn) {
    case Fn::Add:
    case Fn::Sub:
    case Fn::Or:
    case Fn::Xor: return element.double_at(0) == 0;
    case Fn::Mul:
    case Fn::Div:
    case Fn::Pow: return element.double_at(0) == 1;
    case Fn::And: return is_all_ones(element);
    case Fn::Max: return element == identity(Reduction::Max, element.dtype());
    case Fn::Min: return element == identity(Reduction::Min, element.dtype());
    default: return false;
  }
}

// x + 0, x * 1, x / 1, x and true, max(x, -inf)... -> x
std::optional<Value> drop_neutral_operand(Value value) {
  const auto* op = value.as<Pointwise>();
  if (!op || arity(op->fn) != 2) return std::nullopt;
  const bool is_ordered = op->fn == Fn::Sub || op->fn == Fn::Div || op->fn == Fn::Pow;
  for (int side = is_ordered ? 1 : 0; side < 2; ++side) {
    const std::optional<Tensor> element = uniform_element(value.operand(side));
    if (element && is_neutral(op->fn, *element)) return value.operand(1 - side);
  }
  return std::nullopt;
}

// x and false -> false, and x or true -> true
std::optional<Value> keep_deciding_operand(Value value) {
  if (!value.is(Fn::And) && !value.is(Fn::Or)) return std::nullopt;
  for (const Value operand : value.operands()) {
    const std::optional<Tensor> element = uniform_element(operand);
    if (element && is_neutral(value.is(Fn::And) ? Fn::Or : Fn::And, *element)) return operand;
  }
  return std::nullopt;
}

// x * 0 -> 0, for integers
std::optional<Value> multiply_by_zero(Value value) {
  if (!value.is(Fn::Mul) || !is_integer(value.dtype())) return std::nullopt;
  for (const Value operand : value.operands()) {
    if (uniform_number(operand) == 0) return operand;
  }
  return std::nullopt;
}

// -(-x) -> x, and not(not(x)) -> x
std::optional<Value> cancel_negations(Value value) {
  if (!value.is(Fn::Neg) && !value.is(Fn::Not)) return std::nullopt;
  if (value.operand(0).op() != value.op()) return std::nullopt;
  return value.operand(0).operand(0);
}

// select(true, a, b) -> a, select(false, a, b) -> b, and select(c, a, a) -> a
std::optional<Value> resolve_select(Value value) {
  if (!value.is(Fn::Select)) return std::nullopt;
  if (value.operand(1) == value.operand(2)) return value.operand(1);
  const std::optional<double> condition = uniform_number(value.operand(0));
  if (!condition) return std::nullopt;
  return value.operand(*condition != 0 ? 1 : 2);
}

// 0 <= iota -> true
std::optional<Value> resolve_position_test(Value value) {
  if (!value.is(Fn::LessEqual) || !view_root(value.operand(1)).as<Iota>()) return std::nullopt;
  const std::optional<double> bound = uniform_number(value.operand(0));
  if (!bound || *bound > 0) return std::nullopt;
  return broadcast_to(scalar_like(value, 1), value.shape());
}

// cast(cast(x, wider), t) -> cast(x, t), and cast(x, its own type) -> x
std::optional<Value> merge_casts(Value value) {
  if (!value.is(Fn::Cast)) return std::nullopt;
  const Value middle = value.operand(0);
  if (middle.dtype() == value.dtype()) return middle;
  if (!middle.is(Fn::Cast)) return std::nullopt;
  const Value source = middle.operand(0);
  if (!holds_every_value(middle.dtype(), source.dtype())) return std::nullopt;
  // A float saturates where an integer wraps.
  const bool would_wrap = is_integer(source.dtype()) && is_float(middle.dtype()) &&
                          is_integer(value.dtype()) &&
                          !holds_every_value(value.dtype(), source.dtype());
  if (would_wrap) return std::nullopt;
  return cast(source, value.dtype());
}

// x / 8 -> x * 0.125
std::optional<Value> divide_by_power_of_two(Value value) {
  if (!value.is(Fn::Div) || !is_float(value.dtype())) return std::nullopt;
  const std::optional<double> divisor = uniform_number(value.operand(1));
  int exponent = 0;
  if (!divisor || std::abs(std::frexp(*divisor, &exponent)) != 0.5) return std::nullopt;
  // Beyond f16's normal range, the reciprocal may not be exact in every type.
  if (std::abs(exponent - 1) > 14) return std::nullopt;
  return value.operand(0) * (1 / *divisor);
}

// pow(x, 2) -> x * x, pow(x, 3) -> x * x * x, and pow(x, -1) -> 1 / x
std::optional<Value> expand_power(Value value, const Context& context) {
  if (!value.is(Fn::Pow)) return std::nullopt;
  const Value base = value.operand(0);
  const std::optional<double> exponent = uniform_number(value.operand(1));
  if (exponent == 2) return base * base;
  if (exponent == 3 && !context.must_round_alike()) return base * base * base;
  if (exponent == -1) return 1 / base;
  return std::nullopt;  // 0.5 is no square root at -infinity.
}

}  // namespace

std::vector<Rule> algebra_rules() {
  return {drop_neutral_operand,   keep_deciding_operand, cancel_negations,
          resolve_select,         resolve_position_test, merge_casts,
          divide_by_power_of_two, expand_power,          multiply_by_zero};
}

}  // namespace gw::passes
