// What a model may ask for. Each is far above what real models need: see docs/reliability.md.
#pragma once

#include <cstdint>

namespace gw::limits {

inline constexpr int rank = 32;
// Of one tensor, leaving out its sizes that are 0. Products with a width or a stride stay in range.
inline constexpr int64_t elements = int64_t{1} << 48;
// Of a source model, with its functions expanded and its loops unrolled.
inline constexpr int64_t source_nodes = 1'000'000;
// Of one graph of primitives.
inline constexpr int64_t values = 4'000'000;
// Of subgraphs and function calls together.
inline constexpr int nesting = 64;
// Of a size's formula, written out in full.
inline constexpr int64_t formula_parts = 20'000;
inline constexpr int formula_nesting = 200;

}  // namespace gw::limits
