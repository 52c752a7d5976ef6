// The edits of a loop. Each says whether it changed anything, and none undoes another.
#pragma once

#include "passes/loops/draft.h"

namespace gw::passes {

using LoopEdit = bool (*)(LoopDraft&);

// In carrying.cpp: what a loop takes and gives.
bool capture_unchanged(LoopDraft& loop);
bool embed_constants(LoopDraft& loop);
bool count_by_trip(LoopDraft& loop);
bool drop_unused(LoopDraft& loop);
bool scatter_afterwards(LoopDraft& loop);

// In hoisting.cpp: work that moves before the loop.
bool hoist_invariants(LoopDraft& loop);
bool batch_products(LoopDraft& loop);

}  // namespace gw::passes
