// The heads that an attention kernel takes together, which its schedule and its emitter both go by.
#pragma once

#include "fusion/kernel.h"

namespace gw::cpu {

// How many neighbouring batches share their keys and values. They count as one batch, with the
// queries of each in turn.
int64_t heads_together(const AttentionStage& stage);

}  // namespace gw::cpu
