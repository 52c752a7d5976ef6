// Matrix products and determinants.
#include <cmath>

#include "base/error.h"
#include "import/onnx/operators.h"
#include "ops/indexing.h"
#include "ops/linear_algebra.h"

namespace gw::onnx {
namespace {

Value matrix_product(OnnxNode& node) { return matmul(node.input(0), node.input(1)); }

Value gemm(OnnxNode& node) {
  const auto matrix = [&](size_t position, std::string_view transposed) {
    const Value x = node.input(position);
    if (x.rank() != 2) fail("expected a matrix, but got {}", to_string(x.type()));
    return node.flag(transposed) ? transpose(x, {1, 0}) : x;
  };
  const auto scaled = [&](Value x, std::string_view attribute) {
    const double factor = node.real(attribute, 1);
    if (!is_float(x.dtype()) && factor != std::floor(factor)) {
      fail("{} = {} isn't supported for integers", attribute, factor);
    }
    return factor == 1 ? x : x * factor;
  };
  const Value result = scaled(matmul(matrix(0, "transA"), matrix(1, "transB")), "alpha");
  const Value addend = node.optional_input(2);
  if (node.real("beta", 1) == 0 || !addend) return result;
  return result + broadcast_to(scaled(addend, "beta"), result.shape());
}

Value fused_matmul(OnnxNode& node) {
  const auto operand = [&](size_t position, std::string_view rotated, std::string_view transposed) {
    Value x = node.input(position);
    if (node.flag(rotated) && x.rank() > 2) x = ops::move_axis(x, 0, x.rank() - 2);
    if (node.flag(transposed) && x.rank() > 1) x = ops::move_axis(x, x.rank() - 1, x.rank() - 2);
    return x;
  };
  return matmul(operand(0, "transBatchA", "transA"), operand(1, "transBatchB", "transB")) *
         node.real("alpha", 1);
}

Value einsum(OnnxNode& node) { return ops::einsum(node.text("equation"), node.all_inputs()); }

}  // namespace

Operators linear_operators() {
  return {
      {"Det", unary(ops::determinant)},
      {"Einsum", einsum},
      {"Gemm", gemm},
      {"MatMul", matrix_product},
      {"com.microsoft.FusedMatMul", fused_matmul},
  };
}

}  // namespace gw::onnx
