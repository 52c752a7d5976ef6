// Products of 16-bit floats, in the fragments of NVIDIA's mma.sync.m16n8k16. A warp is 32 threads,
// whatever the subgroup's width. Thread 4 * quad + member holds:
//   of the left 16 x 16, the words `member` and `member + 4` of the rows `quad` and `quad + 8`;
//   of the right 16 x 8, the same words of the column `quad`;
//   of the 16 x 8 sums, the columns 2 * member and 2 * member + 1 of the rows `quad` and `quad +
//   8`.
// A word is two elements that are neighbours along the depth.
#pragma once

#include <array>

#include "codegen/gpu/workgroup.h"

namespace gw::codegen::gpu {

inline constexpr int warp_threads = 32;
inline constexpr int fragment_rows = 16;
inline constexpr int fragment_columns = 8;
inline constexpr int fragment_words = 8;

using LeftFragment = std::array<Val, 4>;  // [word][row]
using RightFragment = std::array<Val, 2>;
using SumFragment = std::array<Variable, 4>;  // [row][column]

// Adds the product of each left and each right fragment to `sums`, which is [left][right].
void multiply_fragments(Workgroup& group, DType half, std::span<const LeftFragment> lefts,
                        std::span<const RightFragment> rights, std::span<const SumFragment> sums);

}  // namespace gw::codegen::gpu
