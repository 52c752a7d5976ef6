// Precompiled models, in which each part is an EPContext node that holds or names a .weld file.
#pragma once

#include "provider/host_graph.h"
#include "provider/settings.h"

namespace gw::provider {

bool is_our_context(const HostNode& node);

Program load_context(const HostNode& node, const OrtGraph* graph, const Settings& settings);

// The node that stands for `fused`, which is the session's part of that number.
Owned<OrtNode> save_context(const Program& program, const HostNode& fused, size_t number,
                            const OrtGraph* graph, const ContextSettings& settings);

}  // namespace gw::provider
