// Recognises matmul -> any pointwise graph -> softmax -> matmul among primitives.
#pragma once

#include <map>
#include <vector>

#include "fusion/group.h"
#include "fusion/kernel.h"
#include "fusion/uses.h"

namespace gw {

// Each attention by its second matmul. No node is in two of them.
std::map<Value, Attention> find_attention(const Graph& graph, const Uses& uses,
                                          std::vector<Refusal>& refusals);

}  // namespace gw
