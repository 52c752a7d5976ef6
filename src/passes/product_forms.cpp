// Brings matmuls to the form that register tiles suit: many rows, times weights with many columns.
#include "graph/builder.h"
#include "ops/indexing.h"
#include "passes/constants.h"
#include "passes/quantised_weights.h"
#include "passes/rules.h"

namespace gw::passes {
namespace {

// With fewer columns, a tile's lanes are mostly idle.
constexpr int64_t most_reduced_columns = 3;
constexpr int64_t least_reduced_depth = 32;
// With no more terms, passing a tile's sums to its epilogue costs more than making them.
constexpr int64_t most_unrolled_depth = 4;
constexpr int64_t least_unrolled_columns = 16;
// Weights on the left are read once for each panel of columns, unpacked. With so many columns that
// costs less than transposing the other operand and the result.
constexpr int64_t enough_columns = 64;

Value swapped(Value matrices) {
  return ops::move_axis(matrices, matrices.rank() - 1, matrices.rank() - 2);
}

// The one matrix that all of a batch repeats, or null.
Value shared_matrix(Value matrices) {
  const Value source = matrices.as<Broadcast>() ? matrices.operand(0) : matrices;
  const Shape matrix{matrices.size(-2), matrices.size(-1)};
  Shape alone(source.rank() - 2, 1);
  alone.insert(alone.end(), matrix.begin(), matrix.end());
  return source.shape() == alone ? reshape(source, matrix) : Value();
}

// Whether a softmax lies a few steps back, with which a product may fuse as attention.
bool follows_a_softmax(Value value, int steps = 5) {
  if (value.is(Fn::Div) && value.operand(0).is(Fn::Exp)) return true;
  return steps > 0 && (value.as<Pointwise>() || value.as<Reshape>()) &&
         follows_a_softmax(value.operands().back(), steps - 1);
}

// matmul(x: [m, k], w: [k, 1]) -> sum(x * w), and so for a few columns, or one row beside a matrix
// that would be packed for it alone
std::optional<Value> reduce_thin_product(Value value) {
  const auto* op = value.as<MatMul>();
  if (!op || op->operand_type) return std::nullopt;
  const Value lhs = value.operand(0);
  const Value rhs = value.operand(1);
  if (provably_at_most(lhs.size(-1), least_reduced_depth - 1) || follows_a_softmax(lhs))
    return std::nullopt;
  const bool has_few_columns =
      is_float(value.dtype()) && provably_at_most(rhs.size(-1), most_reduced_columns);
  // A batch of float rows is most likely attention's, which fuses.
  const bool may_be_attention = is_float(value.dtype()) && !follows_from_constants(lhs);
  const bool has_one_row =
      !follows_from_constants(rhs) &&
      (rhs.rank() == 2 ? lhs.count() == lhs.size(-1) : lhs.size(-2) == 1 && !may_be_attention);
  if (!has_few_columns && !has_one_row) return std::nullopt;

  Value columns = swapped(cast(rhs, value.dtype()));
  if (rhs.rank() > 2) columns = ops::unsqueeze(columns, {rhs.rank() - 2});
  const Value terms = ops::unsqueeze(cast(lhs, value.dtype()), {lhs.rank() - 1}) * columns;
  return reshape(reduce(Reduction::Sum, terms, {lhs.rank()}), value.shape());
}

// 1x1 conv(transpose(planes), one filter) -> sum(x * w), which reads the planes where they lie
std::optional<Value> reduce_single_filter(Value value) {
  const auto* conv = value.as<Conv>();
  if (!conv || conv->operand_type || !is_float(value.dtype()) || value.size(-1) != 1)
    return std::nullopt;
  const Value image = value.operand(0);
  const Dims ones(conv->geometry.rank(), 1);
  const Shape none(ones.size(), 0);
  if (conv->geometry != Geometry{ones, ones, ones, none, none} || !image.as<Transpose>() ||
      provably_at_most(image.size(-1), least_reduced_depth - 1))
    return std::nullopt;
  const Value terms = image * reshape(value.operand(1), {image.size(-1)});
  return reduce(Reduction::Sum, terms, {image.rank() - 1});
}

// matmul(x: [m, 2], w: [2, n]) -> x[:, 0] * w[0] + x[:, 1] * w[1], and so for other tiny depths
std::optional<Value> unroll_shallow_product(Value value) {
  const auto* op = value.as<MatMul>();
  if (!op || op->operand_type || !is_float(value.dtype())) return std::nullopt;
  const Value lhs = value.operand(0);
  const Value rhs = value.operand(1);
  // A product of two activations may be attention's scores, which fuse.
  if (follows_from_constants(lhs) == follows_from_constants(rhs)) return std::nullopt;
  const Size& depth = lhs.size(-1);
  if (!depth.is_constant() || depth == 0 || depth.constant() > most_unrolled_depth ||
      provably_at_most(rhs.size(-1), least_unrolled_columns - 1) ||
      provably_at_most(value.count(), small_constant))
    return std::nullopt;
  Value sum;
  for (int64_t step = 0; step < depth.constant(); ++step) {
    const Value term = slice(lhs, lhs.rank() - 1, step, 1) * slice(rhs, rhs.rank() - 2, step, 1);
    sum = sum ? sum + term : term;
  }
  return sum;
}

// matmul(w, x) -> transpose(matmul(transpose(x), transpose(w))), where x has few columns
std::optional<Value> put_weights_on_the_right(Value value) {
  if (!value.as<MatMul>() || !is_float(value.dtype())) return std::nullopt;
  const Value lhs = value.operand(0);
  const Value rhs = value.operand(1);
  if (!follows_from_constants(lhs) || follows_from_constants(rhs) ||
      provably_at_most(enough_columns, rhs.size(-1)) || (rhs.rank() == 2 && lhs.rank() > 2))
    return std::nullopt;
  const Value weights = shared_matrix(lhs);
  if (!weights || provably_at_most(weights.count(), small_constant)) return std::nullopt;
  const Value product = value.graph().add(value.op(), {swapped(rhs), swapped(weights)});
  return swapped(normalise_weights(product).value_or(product));
}

// reshape(matmul(x, w) + bias) -> reshape(matmul(reshape(x), w) + bias), where the reshape regroups
// the rows by sizes that an epilogue couldn't relate to those of x
std::optional<Value> regroup_rows_first(Value value, const Context& context) {
  if (!value.as<Reshape>() || !context.has_one_use(value.operand(0))) return std::nullopt;
  Value result = value.operand(0);
  Value bias;
  if (result.is(Fn::Add)) {
    const int side = result.operand(0).as<Broadcast>() ? 0 : 1;
    if (!result.operand(side).as<Broadcast>()) return std::nullopt;
    bias = result.operand(side).operand(0);
    result = result.operand(1 - side);
  }
  if (!result.as<MatMul>() || !context.has_one_use(result)) return std::nullopt;
  const Value weights = result.operand(1);
  const Size& columns = weights.size(-1);
  if (weights.rank() != 2 || !provably_at_most(1, columns) || value.count() == result.count() ||
      (bias && (bias.count() != columns || bias.size(-1) != columns)))
    return std::nullopt;

  Shape shape = value.shape();
  Size trailing = 1;
  for (; !shape.empty() && trailing != columns; shape.pop_back()) trailing *= shape.back();
  if (shape.empty()) return std::nullopt;
  shape.push_back(weights.size(0));
  result = value.graph().add(result.op(), {reshape(result.operand(0), shape), weights});
  return reshape(bias ? result + reshape(bias, {columns}) : result, value.shape());
}

}  // namespace

// matmul(x: [b, m, k], broadcast(w: [1, k, n])) -> matmul(x, w: [k, n])
std::optional<Value> fold_batch_into_rows(Value value) {
  if (!value.as<MatMul>() || !value.operand(1).as<Broadcast>() || value.operand(1).rank() == 2)
    return std::nullopt;
  const Value matrix = shared_matrix(value.operand(1));
  if (!matrix) return std::nullopt;
  return value.graph().add(value.op(), {value.operand(0), matrix});
}

std::vector<Rule> product_form_rules() {
  return {fold_batch_into_rows, put_weights_on_the_right, reduce_thin_product,
          reduce_single_filter, unroll_shallow_product,   regroup_rows_first};
}

}  // namespace gw::passes
