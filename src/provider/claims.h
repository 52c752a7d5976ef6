// Decides which nodes of a graph we run. Only compiling shows that for sure, and a failure must
// come while ONNX Runtime can still take the nodes, so a claim is already compiled.
#pragma once

#include <memory>
#include <vector>

#include "provider/partition.h"
#include "provider/settings.h"
#include "provider/variants.h"

namespace gw::provider {

struct Claim {
  Part part;
  std::shared_ptr<Variants> variants;
};

// Logs a warning for each part or node that fails to compile, and leaves it out.
std::vector<Claim> compile_claims(const HostGraph& graph, const Settings& settings,
                                  const OrtLogger* logger);

}  // namespace gw::provider
