// Turns subnormal weights into zeros, as many CPUs take a hundred times as long to multiply by one.
#pragma once

#include <span>

#include "codegen/common/panels.h"

namespace gw::codegen {

// The other narrow floats are normal once they are widened.
inline bool can_be_subnormal_as_f32(DType dtype) {
  return dtype == DType::F32 || dtype == DType::BF16;
}

// In place, for elements of such a type. Each keeps its sign.
void flush_subnormals(std::span<std::byte> elements, DType dtype);

// Has the kernels' weights written flushed, except those that a gather reads too.
void flush_weights(std::span<KernelCode> codes, const PackedTables& tables);

}  // namespace gw::codegen
