// Recognises matmul -> any pointwise graph -> softmax -> matmul among primitives.
#pragma once

#include <map>
#include <vector>

#include "fusion/group.h"
#include "fusion/kernel.h"
#include "fusion/options.h"
#include "fusion/uses.h"

namespace gw {

// Each attention by its second matmul. No node is in two of them. Any other matmul, softmax and
// matmul that follow each other get a refusal.
std::map<Value, Attention> find_attention(const Graph& graph, const Uses& uses,
                                          const FusionOptions& options,
                                          std::vector<Refusal>& refusals);

}  // namespace gw
