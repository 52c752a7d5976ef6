// What the attention kernels of CPUs and GPUs share.
#pragma once

#include "codegen/maths/arithmetic.h"
#include "fusion/kernel.h"

namespace gw::codegen {

// Whether a row whose weights sum to `total` gives zeros. A fully masked row has a total of 0, and
// so gives NaN unless the graph guards against that. A row with no keys is an empty sum.
inline Val is_zero_row(const AttentionStage& stage, const Val& total) {
  if (stage.zero_rows != ZeroRows::None) {
    return compare(stage.zero_rows == ZeroRows::Nan ? "ueq" : "oeq", total, real_like(total, 0));
  }
  Builder& builder = *total.builder;
  return compare("eq", builder.index(stage.score.extent(column_coordinate)), builder.index(0));
}

}  // namespace gw::codegen
