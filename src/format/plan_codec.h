// Converts a plan to and from its FlatBuffers form.
#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <vector>

#include "format/plan.h"

namespace gw {

struct StoredPlan {
  Plan plan;
  std::vector<uint64_t> weight_bytes;
  std::vector<Fallback> fallbacks;
};

std::vector<std::byte> encode_plan(const Plan& plan, std::vector<uint64_t> weight_bytes,
                                   std::span<const Fallback> fallbacks = {});

// `bytes` must be aligned to 8. Throws Error unless every reference in the plan is in range.
StoredPlan decode_plan(std::span<const std::byte> bytes);

}  // namespace gw
