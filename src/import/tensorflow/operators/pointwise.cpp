// Pointwise arithmetic, logic, comparisons, casts and activations.
#include <algorithm>
#include <limits>

#include "base/error.h"
#include "import/tensorflow/operators.h"
#include "ops/activations.h"
#include "ops/elementary.h"
#include "ops/indexing.h"

namespace gw::tensorflow {
namespace {

Operator primitive(Fn fn) {
  return [fn](TfNode& node) {
    std::vector<Value> operands;
    while (operands.size() < arity(fn)) operands.push_back(node.input(operands.size()));
    return pointwise(fn, operands);
  };
}

Operator mirrored(Fn fn) {
  return [fn](TfNode& node) { return pointwise(fn, {node.input(1), node.input(0)}); };
}

Operator unary(Value (*function)(Value)) {
  return [function](TfNode& node) { return function(node.input(0)); };
}

Operator binary(Value (*function)(Value, Value)) {
  return [function](TfNode& node) { return function(node.input(0), node.input(1)); };
}

Value square(Value x) { return x * x; }
Value reciprocal(Value x) { return 1 / x; }
Value inverse_root(Value x) { return 1 / ops::sqrt(x); }
Value complementary_erf(Value x) { return 1 - pointwise(Fn::Erf, {x}); }
Value is_finite(Value x) { return ops::less(ops::abs(x), std::numeric_limits<double>::infinity()); }
Value relu6(Value x) { return ops::clamp(x, 0, 6); }
Value elu(Value x) { return ops::elu(x, 1); }
Value selu(Value x) { return ops::elu(x, 1.6732632423543772) * 1.0507009873554805; }
Value squared_difference(Value lhs, Value rhs) { return square(lhs - rhs); }

Value divide_or_zero(Value dividend, Value divisor) {
  return ops::select(ops::equal(divisor, 0), scalar_like(divisor, 0), dividend / divisor);
}

Value leaky_relu(TfNode& node) {
  const Value x = node.input(0);
  return ops::leaky_relu(x, scalar_like(x, node.real("alpha", 0.2F)));
}

Value sum(TfNode& node) {
  Value total = node.input(0);
  for (size_t i = 1; i < node.input_count(); ++i) total = total + node.input(i);
  return total;
}

Value add_bias(TfNode& node) {
  const Value x = node.input(0);
  expect_rank_at_least(x, 2);
  const int axis = node.has_channels_first() ? 1 : x.rank() - 1;
  return x + broadcast_to(ops::along_axis(node.input(1), axis, x.rank()), x.shape());
}

// Then rounding down is truncating, which leaves sizes in their simplest form.
bool has_only_sizes(TfNode& node) {
  return std::ranges::all_of(node.all_inputs(), [&](Value operand) {
    const std::optional<Shape> sizes = node.known().sizes(operand);
    return sizes && std::ranges::all_of(*sizes, provably_nonnegative);
  });
}

Value floor_remainder(TfNode& node) {
  if (has_only_sizes(node)) return pointwise(Fn::Rem, {node.input(0), node.input(1)});
  return ops::floor_remainder(node.input(0), node.input(1));
}

Value floor_quotient(TfNode& node) {
  const Value quotient = node.input(0) / node.input(1);
  if (is_float(quotient.dtype())) return pointwise(Fn::Floor, {quotient});
  if (has_only_sizes(node)) return quotient;
  const Value truncated = pointwise(Fn::Rem, {node.input(0), node.input(1)});
  return ops::select(ops::equal(truncated, floor_remainder(node)), quotient, quotient - 1);
}

Value equal(TfNode& node) {
  node.ignore("incompatible_shape_error");  // Such shapes are always an error.
  return ops::equal(node.input(0), node.input(1));
}

Value not_equal(TfNode& node) { return pointwise(Fn::Not, {equal(node)}); }

Value clip(TfNode& node) {
  return ops::maximum(ops::minimum(node.input(0), node.input(2)), node.input(1));
}

// Unlike SelectV2, it lays a vector of conditions along the first axis.
Value select_rows(TfNode& node) {
  Value condition = node.input(0);
  const Value if_true = node.input(1);
  if (condition.rank() == 1 && if_true.rank() > 1) {
    condition = ops::along_axis(condition, 0, if_true.rank());
  }
  return ops::select(condition, if_true, node.input(2));
}

Value convert(TfNode& node) {
  if (node.flag("Truncate")) fail("Truncate = true isn't supported");
  return cast(node.input(0), node.dtype("DstT"));
}

}  // namespace

Operators pointwise_operators() {
  return {
      {"Abs", primitive(Fn::Abs)},
      {"Acosh", unary(ops::acosh)},
      {"Add", primitive(Fn::Add)},
      {"AddN", sum},
      {"AddV2", primitive(Fn::Add)},
      {"Asinh", unary(ops::asinh)},
      {"Atanh", unary(ops::atanh)},
      {"BiasAdd", add_bias},
      {"BitwiseAnd", primitive(Fn::And)},
      {"BitwiseOr", primitive(Fn::Or)},
      {"BitwiseXor", primitive(Fn::Xor)},
      {"Cast", convert},
      {"Ceil", primitive(Fn::Ceil)},
      {"ClipByValue", clip},
      {"Cos", primitive(Fn::Cos)},
      {"Cosh", unary(ops::cosh)},
      {"Div", primitive(Fn::Div)},
      {"DivNoNan", binary(divide_or_zero)},
      {"Elu", unary(elu)},
      {"Equal", equal},
      {"Erf", primitive(Fn::Erf)},
      {"Erfc", unary(complementary_erf)},
      {"Exp", primitive(Fn::Exp)},
      {"Floor", primitive(Fn::Floor)},
      {"FloorDiv", floor_quotient},
      {"FloorMod", floor_remainder},
      {"Greater", mirrored(Fn::Less)},
      {"GreaterEqual", mirrored(Fn::LessEqual)},
      {"Invert", primitive(Fn::Not)},
      {"IsFinite", unary(is_finite)},
      {"IsInf", unary(ops::is_infinite)},
      {"IsNan", primitive(Fn::IsNan)},
      {"LeakyRelu", leaky_relu},
      {"Less", primitive(Fn::Less)},
      {"LessEqual", primitive(Fn::LessEqual)},
      {"Log", primitive(Fn::Log)},
      {"Log1p", unary(ops::log1p)},
      {"LogicalAnd", primitive(Fn::And)},
      {"LogicalNot", primitive(Fn::Not)},
      {"LogicalOr", primitive(Fn::Or)},
      {"Maximum", primitive(Fn::Max)},
      {"Minimum", primitive(Fn::Min)},
      {"Mod", primitive(Fn::Rem)},
      {"Mul", primitive(Fn::Mul)},
      {"Neg", primitive(Fn::Neg)},
      {"NotEqual", not_equal},
      {"Pow", binary(ops::power)},
      {"RealDiv", primitive(Fn::Div)},
      {"Reciprocal", unary(reciprocal)},
      {"Relu", unary(ops::relu)},
      {"Relu6", unary(relu6)},
      {"Rint", primitive(Fn::Round)},
      {"Round", primitive(Fn::Round)},
      {"Rsqrt", unary(inverse_root)},
      {"Select", select_rows},
      {"SelectV2", primitive(Fn::Select)},
      {"Selu", unary(selu)},
      {"Sigmoid", unary(ops::sigmoid)},
      {"Sign", unary(ops::sign)},
      {"Sin", primitive(Fn::Sin)},
      {"Sinh", unary(ops::sinh)},
      {"Softplus", unary(ops::softplus)},
      {"Softsign", unary(ops::softsign)},
      {"Sqrt", primitive(Fn::Sqrt)},
      {"Square", unary(square)},
      {"SquaredDifference", binary(squared_difference)},
      {"Sub", primitive(Fn::Sub)},
      {"Tan", unary(ops::tan)},
      {"Tanh", primitive(Fn::Tanh)},
  };
}

}  // namespace gw::tensorflow
