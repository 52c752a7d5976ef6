// Attention for a few queries, as a decoder's step has. It reads each key and each value once for
// all the heads that share them, in the order in which a cache holds them.
#pragma once

#include "codegen/cpu/frame.h"

namespace gw::codegen {

// The first launch of a split stage. A task is one chunk of the keys. Returns the number of tasks.
Size emit_few_queries(Frame& frame, const AttentionStage& stage,
                      const cpu::AttentionSchedule& schedule);

}  // namespace gw::codegen
