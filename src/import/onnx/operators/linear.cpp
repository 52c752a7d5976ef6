// Matrix products, determinants and inverses.
#include <cmath>

#include "base/error.h"
#include "import/onnx/named_activations.h"
#include "import/onnx/operators.h"
#include "ops/elementary.h"
#include "ops/indexing.h"
#include "ops/linear_algebra.h"

namespace gw::onnx {
namespace {

Value matrix_product(OnnxNode& node) { return matmul(node.input(0), node.input(1)); }

// A vector stays as it is.
Value transposed_matrices(Value x) {
  return x.rank() < 2 ? x : ops::move_axis(x, x.rank() - 1, x.rank() - 2);
}

Value gemm(OnnxNode& node) {
  const auto matrix = [&](size_t position, std::string_view transposed) {
    const Value x = node.input(position);
    const bool may_have_any_rank = position == 0 && node.opset() >= 29;
    if (x.rank() != 2 && !may_have_any_rank)
      fail("expected a matrix, but got {}", to_string(x.type()));
    return node.flag(transposed) ? transposed_matrices(x) : x;
  };
  const auto scaled = [&](Value x, std::string_view attribute) {
    const double factor = node.real(attribute, 1);
    if (!is_float(x.dtype()) && factor != std::floor(factor)) {
      fail_unsupported("{} = {} isn't supported for integers", attribute, factor);
    }
    return factor == 1 ? x : x * factor;
  };
  const Value result = scaled(matmul(matrix(0, "transA"), matrix(1, "transB")), "alpha");
  const Value addend = node.optional_input(2);
  if (node.real("beta", 1) == 0 || !addend) return result;
  return result + broadcast_to(scaled(addend, "beta"), result.shape());
}

Value fused_gemm(OnnxNode& node) {
  const auto parameter = [&](std::string_view name, double fallback) {
    return node.real(fmt::format("activation_{}", name), fallback);
  };
  return named_activation(node.text("activation"), parameter)(gemm(node));
}

Value fused_matmul(OnnxNode& node) {
  const auto operand = [&](size_t position, std::string_view rotated, std::string_view transposed) {
    Value x = node.input(position);
    if (node.flag(rotated) && x.rank() > 2) x = ops::move_axis(x, 0, x.rank() - 2);
    return node.flag(transposed) ? transposed_matrices(x) : x;
  };
  return matmul(operand(0, "transBatchA", "transA"), operand(1, "transBatchB", "transB")) *
         node.real("alpha", 1);
}

Value grouped_matmul(OnnxNode& node) {
  const Value tokens = node.input_of_rank(0, 2);
  Value weights = node.input_of_rank(1, 3);
  if (node.flag("transB")) weights = transposed_matrices(weights);
  const Value groups = node.shaped(2, {tokens.size(0), node.input_of_rank(2, 2).size(1)});
  const Value result =
      ops::squeeze(matmul(ops::unsqueeze(tokens, {1, 2}), ops::take(weights, 0, groups)), {2});
  if (!node.optional_input(3)) return result;
  return result + ops::take(node.shaped(3, {weights.size(0), weights.size(2)}), 0, groups);
}

Value wide_integer_matmul(OnnxNode& node) {
  return matmul(cast(node.input(0), DType::I32), cast(node.input(1), DType::I32));
}

// Sums the squared differences, since the products of near points would cancel.
Value distances(OnnxNode& node) {
  const Value lhs = node.input_of_rank(0, 2);
  const Value rhs = node.shaped(1, {node.input_of_rank(1, 2).size(0), lhs.size(1)});
  const Value differences = ops::unsqueeze(lhs, {1}) - rhs;
  const Value squares = ops::squeeze(reduce(Reduction::Sum, differences * differences, {2}), {2});
  const bool is_squared = node.choice("metric", {"sqeuclidean", "euclidean"}) == "sqeuclidean";
  return is_squared ? squares : ops::sqrt(squares);
}

Value determinant(OnnxNode& node) { return ops::determinant(node.input(0), node.symbols()); }

Value inverse(OnnxNode& node) { return ops::inverted(node.input(0), node.symbols()); }

Value einsum(OnnxNode& node) { return ops::einsum(node.text("equation"), node.all_inputs()); }

}  // namespace

Operators linear_operators() {
  return {
      {"Det", determinant},
      {"Einsum", einsum},
      {"Gemm", gemm},
      {"GroupedMatMul", grouped_matmul},
      {"MatMul", matrix_product},
      {"com.microsoft.CDist", distances},
      {"com.microsoft.FusedGemm", fused_gemm},
      {"com.microsoft.FusedMatMul", fused_matmul},
      {"com.microsoft.Inverse", inverse},
      {"com.microsoft.MatMulInteger16", wide_integer_matmul},
      {"com.microsoft.TransposeMatMul", fused_matmul},
  };
}

}  // namespace gw::onnx
