// Pointwise arithmetic, logic, comparisons and casts.
#include <limits>

#include "base/error.h"
#include "import/onnx/operators.h"
#include "ops/bits.h"
#include "ops/elementary.h"
#include "ops/indexing.h"
#include "ops/quantisation.h"
#include "ops/random.h"

namespace gw::onnx {
namespace {

// Before opset 7, the second operand broadcast only if asked to, and could start at any axis.
Value second_operand(OnnxNode& node) {
  const Value operand = node.input(1);
  if (node.opset() >= 7) return operand;
  const int rank = node.input(0).rank();
  node.ignore("axis");
  if (!node.flag("broadcast") || !node.has("axis") || operand.count() == 1) return operand;
  const int axis = node.axis(rank);
  if (axis + operand.rank() > rank) {
    fail("{} doesn't fit into {} from axis {} on", to_string(operand.shape()),
         to_string(node.input(0).shape()), axis);
  }
  return ops::unsqueeze(operand, axis_range(operand.rank(), rank - axis));
}

Operator primitive(Fn fn) {
  return [fn](OnnxNode& node) {
    if (arity(fn) == 2) return pointwise(fn, {node.input(0), second_operand(node)});
    std::vector<Value> operands;
    while (operands.size() < arity(fn)) operands.push_back(node.input(operands.size()));
    return pointwise(fn, operands);
  };
}

Operator mirrored(Fn fn) {
  return [fn](OnnxNode& node) { return pointwise(fn, {second_operand(node), node.input(0)}); };
}

Value combine_all(Fn fn, const std::vector<Value>& values) {
  Value result = values[0];
  for (size_t i = 1; i < values.size(); ++i) result = pointwise(fn, {result, values[i]});
  return result;
}

Operator variadic(Fn fn) {
  return [fn](OnnxNode& node) { return combine_all(fn, node.all_inputs()); };
}

Value mean(OnnxNode& node) {
  const std::vector<Value> values = node.all_inputs();
  return combine_all(Fn::Add, values) / static_cast<double>(values.size());
}

Value reciprocal(Value x) { return 1 / x; }

Value power(OnnxNode& node) { return ops::power(node.input(0), second_operand(node)); }

Value log1p(Value x) {
  const Value wide = ops::widened(x);
  const Value is_finite = ops::less(wide, std::numeric_limits<double>::infinity());
  return cast(ops::select(is_finite, ops::log1p(wide), wide), x.dtype());
}

Value expm1(Value x) { return cast(ops::expm1(ops::widened(x)), x.dtype()); }

Value modulo(OnnxNode& node) {
  if (node.flag("fmod")) return pointwise(Fn::Rem, {node.input(0), node.input(1)});
  const Value divisor = node.input(1);
  const Value result = ops::floor_remainder(node.input(0), divisor);
  if (!is_float(result.dtype())) return result;
  const Value zero = ops::abs(result);
  return ops::select(ops::equal(zero, 0), ops::select(ops::less(divisor, 0), -zero, zero), result);
}

Value is_infinite(OnnxNode& node) {
  const Value x = ops::widened(node.input(0));
  const bool negative = node.flag("detect_negative", true);
  const bool positive = node.flag("detect_positive", true);
  if (negative && positive) return ops::is_infinite(x);
  if (!negative && !positive) return broadcast_to(scalar(node.graph(), DType::Bool, 0), x.shape());
  const double infinity = std::numeric_limits<double>::infinity();
  return ops::equal(x, positive ? infinity : -infinity);
}

Value convert(OnnxNode& node, DType dtype) {
  node.ignore("round_mode");  // It concerns float8e8m0 alone.
  const Value x = node.input(0);
  const bool saturates = node.flag("saturate", true);
  // Into less than a byte, ONNX Runtime rounds a float, and wraps it.
  if (bit_width(dtype) < 8 && is_float(x.dtype())) {
    return cast(cast(ops::round_half_away(cast(x, DType::F64)), DType::I32), dtype);
  }
  if (!saturates) return cast(x, dtype);
  const Value saturated = ops::saturating_cast(x, dtype);
  const bool infinity_is_nan = node.opset() < 24 && is_float(x.dtype()) &&
                               (dtype == DType::F8E4M3FNUZ || dtype == DType::F8E5M2FNUZ);
  return infinity_is_nan ? ops::select(ops::is_infinite(x), cast(x, dtype), saturated) : saturated;
}

Value cast_to(OnnxNode& node) { return convert(node, to_dtype(node.integer("to"))); }

Value cast_like(OnnxNode& node) { return convert(node, node.input(1).dtype()); }

Value bit_shift(OnnxNode& node) {
  if (!node.has("direction")) fail("the attribute 'direction' is missing");
  const Fn fn = node.option<Fn>("direction", {{"LEFT", Fn::ShiftLeft}, {"RIGHT", Fn::ShiftRight}});
  return pointwise(fn, {node.input(0), node.input(1)});
}

Value bit_cast(OnnxNode& node) {
  return ops::bit_cast(node.input(0), to_dtype(node.integer("to")));
}

// Where the mode comes at run time, inference is training with a ratio of 0.
std::vector<Value> training_dropout(OnnxNode& node) {
  const Value x = ops::widened(node.input(0));
  const Value stated = node.optional_scalar(1);
  if (const auto known = stated ? node.known().tensor(stated) : std::nullopt) {
    const double ratio = known->double_at(0);
    if (!(ratio >= 0 && ratio < 1)) fail("expected a ratio in [0, 1), but found {}", ratio);
  }
  const Value ratio = ops::select(
      node.scalar(2), stated ? cast(stated, x.dtype()) : scalar_like(x, 0.5), scalar_like(x, 0));
  const Value stream = node.random_stream(
      node.has("seed") ? std::optional<uint64_t>(node.integer("seed")) : std::nullopt);
  const Value kept = ops::negation(ops::bernoulli(stream, broadcast_to(ratio, x.shape())));
  return {cast(x * cast(kept, x.dtype()) / (1 - ratio), node.input(0).dtype()), kept};
}

std::vector<Value> dropout(OnnxNode& node) {
  // These matter only in training.
  node.ignore("seed");
  node.ignore("ratio");
  const Value ratio = node.optional_input(1);
  const Value training = node.optional_input(2);
  const auto is_zero = [&](Value value) {
    const std::optional<Tensor> known = node.known().tensor(value);
    return known && known->count() == 1 && known->double_at(0) == 0;
  };
  if (training && !is_zero(training) && !(ratio && is_zero(ratio))) return training_dropout(node);
  const Value x = node.input(0);
  const Value kept = scalar(node.graph(), node.opset() < 10 ? x.dtype() : DType::Bool, 1);
  return {x, broadcast_to(kept, x.shape())};
}

}  // namespace

Operators arithmetic_operators() {
  return {
      {"Abs", primitive(Fn::Abs)},
      {"Acos", primitive(Fn::Acos)},
      {"Acosh", unary(ops::acosh)},
      {"Add", primitive(Fn::Add)},
      {"And", primitive(Fn::And)},
      {"Asin", primitive(Fn::Asin)},
      {"Asinh", unary(ops::asinh)},
      {"Atan", primitive(Fn::Atan)},
      {"Atanh", unary(ops::atanh)},
      {"BitCast", bit_cast},
      {"BitShift", bit_shift},
      {"BitwiseAnd", primitive(Fn::And)},
      {"BitwiseNot", primitive(Fn::Not)},
      {"BitwiseOr", primitive(Fn::Or)},
      {"BitwiseXor", primitive(Fn::Xor)},
      {"Cast", cast_to},
      {"CastLike", cast_like},
      {"Ceil", primitive(Fn::Ceil)},
      {"Cos", primitive(Fn::Cos)},
      {"Cosh", unary(ops::cosh)},
      {"Div", primitive(Fn::Div)},
      {"Dropout", dropout},
      {"Equal", primitive(Fn::Equal)},
      {"Erf", primitive(Fn::Erf)},
      {"Exp", primitive(Fn::Exp)},
      {"Expm1", unary(expm1)},
      {"Floor", primitive(Fn::Floor)},
      {"Greater", mirrored(Fn::Less)},
      {"GreaterOrEqual", mirrored(Fn::LessEqual)},
      {"IsInf", is_infinite},
      {"IsNaN", [](OnnxNode& node) { return ops::is_nan(ops::widened(node.input(0))); }},
      {"Less", primitive(Fn::Less)},
      {"LessOrEqual", primitive(Fn::LessEqual)},
      {"Log", primitive(Fn::Log)},
      {"Log1p", unary(log1p)},
      {"Max", variadic(Fn::Max)},
      {"Mean", mean},
      {"Min", variadic(Fn::Min)},
      {"Mod", modulo},
      {"Mul", primitive(Fn::Mul)},
      {"Neg", primitive(Fn::Neg)},
      {"Not", primitive(Fn::Not)},
      {"Or", primitive(Fn::Or)},
      {"Pow", power},
      {"Reciprocal", unary(reciprocal)},
      {"Round", primitive(Fn::Round)},
      {"Sign", unary(ops::sign)},
      {"Sin", primitive(Fn::Sin)},
      {"Sinh", unary(ops::sinh)},
      {"Sqrt", primitive(Fn::Sqrt)},
      {"Sub", primitive(Fn::Sub)},
      {"Sum", variadic(Fn::Add)},
      {"Tan", unary(ops::tan)},
      {"Tanh", primitive(Fn::Tanh)},
      {"Where", primitive(Fn::Select)},
      {"Xor", primitive(Fn::Xor)},
  };
}

}  // namespace gw::onnx
