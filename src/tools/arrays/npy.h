// NumPy's .npy format, in memory.
#pragma once

#include <cstddef>
#include <span>
#include <string>

#include "base/tensor.h"

namespace gw {

bool has_npy_magic(std::span<const std::byte> bytes);

// Takes either byte order and either axis order. Two-byte raw elements are bfloat16, which is how
// NumPy saves that type.
Tensor decode_npy(std::span<const std::byte> bytes);
std::string encode_npy(const Tensor& tensor);

}  // namespace gw
