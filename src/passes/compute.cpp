#include "passes/compute.h"

#include <algorithm>
#include <array>
#include <set>

#include "base/error.h"
#include "passes/quantised_weights.h"
#include "passes/translate.h"

namespace gw {
namespace {

constexpr std::array<std::string_view, 5> names{"fp32", "fp16", "bf16", "int8", "model"};

std::optional<DType> asked_type(Value product, Compute compute) {
  const auto* matmul = product.as<MatMul>();
  switch (compute) {
    case Compute::Fp32: return std::nullopt;
    case Compute::Fp16: return DType::F16;
    case Compute::Bf16: return DType::BF16;
    case Compute::Int8: return DType::I8;
    case Compute::Model: break;
  }
  return matmul && matmul->accepted_type ? matmul->accepted_type : operand_type_of(product.op());
}

// The codes come first in the form that weights have been brought to.
Value stored_elements(Value value) {
  while (is_view(value) || value.as<Pointwise>()) value = value.operand(0);
  return value;
}

std::set<Value> gathered_bytes(const Graph& graph) {
  std::set<Value> tables;
  for (const Value value : graph.values()) {
    if (!value.as<Gather>()) continue;
    const Value table = stored_elements(value.operand(0));
    if (table.as<Constant>() && bit_width(table.dtype()) == 8) tables.insert(table);
  }
  return tables;
}

}  // namespace

std::string_view to_string(Compute compute) { return names[static_cast<size_t>(compute)]; }

Compute parse_compute(std::string_view setting, std::string_view text) {
  const auto* found = std::ranges::find(names, text);
  if (found == names.end())
    fail("{}: expected fp32, fp16, bf16, int8 or model, but found '{}'", setting, text);
  return static_cast<Compute>(found - names.begin());
}

Compute compute_of(std::optional<DType> operand_type) {
  if (operand_type == DType::F16) return Compute::Fp16;
  if (operand_type == DType::BF16) return Compute::Bf16;
  return operand_type == DType::I8 ? Compute::Int8 : Compute::Fp32;
}

std::optional<DType> allowed_type(Value product, Compute compute, bool has_byte_products) {
  if (!is_product(product.op()) || product.dtype() != DType::F32) return std::nullopt;
  const std::optional<DType> asked = asked_type(product, compute);
  if (!asked || asked == DType::F16) return asked;
  if (asked == DType::I8 && has_byte_products && passes::follows_from_constants(product.operand(1)))
    return asked;
  // The model's own 16-bit type is as fast and as accurate, and its casts are to that type.
  return operand_type_of(product.op()).value_or(DType::BF16);
}

Graph with_operand_types(const Graph& graph, Compute compute, bool has_byte_products) {
  const std::set<Value> tables = gathered_bytes(graph);
  const auto retype = [&](Graph& to, Value original, Op op, std::vector<Value> operands) {
    // A product of bytes would store a tied table a second time. One of 16 bits reads it as it is.
    const bool is_tied =
        original.as<MatMul>() && tables.contains(stored_elements(original.operand(1)));
    const std::optional<DType> type =
        allowed_type(original, compute, has_byte_products && !is_tied);
    return to.add(with_operand_type(std::move(op), type), std::move(operands));
  };
  return passes::translate(graph, retype, [&](const Graph& body) {
    return with_operand_types(body, compute, has_byte_products);
  });
}

}  // namespace gw
