// The option `compute`, which says how far products may round their float operands.
#pragma once

#include <cstdint>
#include <string_view>

#include "graph/graph.h"

namespace gw {

// `Model` gives each product what the model states for it.
enum class Compute : uint8_t { Fp32, Fp16, Bf16, Int8, Model };

std::string_view to_string(Compute compute);
// An Error names `setting`.
Compute parse_compute(std::string_view setting, std::string_view text);
// The choice that stands for an operand type.
Compute compute_of(std::optional<DType> operand_type);

// What a product of an optimised graph may round its operands to.
std::optional<DType> allowed_type(Value product, Compute compute, bool has_byte_products);
// An optimised graph, with that as each product's operand type.
Graph with_operand_types(const Graph& graph, Compute compute, bool has_byte_products);

}  // namespace gw
