#include "codegen/common/idioms.h"

#include <cmath>

#include "codegen/maths/arithmetic.h"
#include "codegen/maths/transcendental.h"

namespace gw::codegen {
namespace {

const Apply* f32_step(const Formula& formula, ExprId id, Fn fn) {
  const auto* call = formula.exprs[id].as<Apply>();
  return call && call->fn == fn && formula.exprs[id].dtype == DType::F32 ? call : nullptr;
}

std::optional<double> number_at(const Formula& formula, ExprId id) {
  const auto* constant = formula.exprs[id].as<Literal>();
  return constant ? std::optional(constant->scalar.double_at(0)) : std::nullopt;
}

// The x of an f32 expression 1 / (1 + exp(x)), however a model spelt its sigmoid.
std::optional<ExprId> sigmoid_exponent(const Formula& formula, ExprId id) {
  const Apply* ratio = f32_step(formula, id, Fn::Div);
  const Apply* sum = ratio && number_at(formula, ratio->operands[0]) == 1
                         ? f32_step(formula, ratio->operands[1], Fn::Add)
                         : nullptr;
  for (int side = 0; sum && side < 2; ++side) {
    const Apply* power = f32_step(formula, sum->operands[side], Fn::Exp);
    if (power && number_at(formula, sum->operands[1 - side]) == 1) return power->operands[0];
  }
  return std::nullopt;
}

// cast(round(steps) + zero), to a byte.
struct Quantising {
  ExprId steps;
  int64_t zero;
  DType dtype;
};

std::optional<Quantising> quantising(const Formula& formula, ExprId id) {
  const DType dtype = formula.exprs[id].dtype;
  const auto* call = formula.exprs[id].as<Apply>();
  if (!call || call->fn != Fn::Cast || (dtype != DType::U8 && dtype != DType::I8))
    return std::nullopt;
  const Apply* sum = f32_step(formula, call->operands[0], Fn::Add);
  const double zero = sum ? number_at(formula, sum->operands[1]).value_or(NAN) : 0;
  const Apply* rounding = f32_step(formula, sum ? sum->operands[0] : call->operands[0], Fn::Round);
  if (!rounding || !(std::abs(zero) <= UINT8_MAX) || zero != std::round(zero)) return std::nullopt;
  return Quantising{rounding->operands[0], static_cast<int64_t>(zero), dtype};
}

// Adding this leaves the nearest whole number in the low bits.
constexpr double shifter = 0x1.8p23;

// The code less its zero point, plus the shifter.
Val shifted_code(Point& point, const Quantising& how) {
  Val steps = point.value(how.steps);
  const auto less_zero = [&](int64_t code) {
    return real_like(steps, static_cast<double>(code - how.zero));
  };
  const int64_t least = how.dtype == DType::U8 ? 0 : INT8_MIN;
  // The clamp makes an unsigned code's NaN 0, but LLVM removes it after another such.
  const Apply* last = point.formula().exprs[how.steps].as<Apply>();
  if (least != 0 || (last && (last->fn == Fn::Max || last->fn == Fn::Min)))
    steps = select(apply(Fn::IsNan, {steps}), less_zero(0), steps);
  return smaller(larger(steps, less_zero(least)), less_zero(least + UINT8_MAX)) +
         real_like(steps, shifter);
}

}  // namespace

std::optional<Val> as_idiom(Point& point, ExprId id) {
  const Formula& formula = point.formula();
  if (const std::optional<ExprId> exponent = sigmoid_exponent(formula, id))
    return sigmoid(apply(Fn::Neg, {point.value(*exponent)}));
  if (const std::optional<Quantising> how = quantising(formula, id)) {
    const Val bits = convert("arith.bitcast", shifted_code(point, *how), DType::I32);
    return cast(bits + point.builder().integer(DType::I32, how->zero), how->dtype);
  }
  const Apply* widening = f32_step(formula, id, Fn::Cast);
  if (const auto how = widening ? quantising(formula, widening->operands[0]) : std::nullopt) {
    const Val shifted = shifted_code(point, *how);
    return shifted - real_like(shifted, shifter - static_cast<double>(how->zero));
  }
  return std::nullopt;
}

}  // namespace gw::codegen
