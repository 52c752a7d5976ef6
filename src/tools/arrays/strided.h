// Gathers elements from memory in any layout.
#pragma once

#include <cstddef>

#include "base/tensor.h"

namespace gw {

// Element [i...] of the result is element sum(i * strides) of `data`, which needn't be aligned.
Tensor copy_strided(DType dtype, const Dims& dims, const std::byte* data, const Dims& strides);
// The other way.
void write_strided(const Tensor& tensor, std::byte* data, const Dims& strides);

}  // namespace gw
