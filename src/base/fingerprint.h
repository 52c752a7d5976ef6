// Lets a new import recognise a requirement that a run has broken.
#pragma once

#include <fmt/format.h>

#include <cstdint>
#include <functional>
#include <string>

#include "base/size.h"

namespace gw {

// It is never 0.
inline int64_t fingerprint(const Requirement& requirement) {
  const std::string text =
      fmt::format("{} {} {} {}", requirement.context, static_cast<int>(requirement.kind),
                  to_string(requirement.lhs), to_string(requirement.rhs));
  return static_cast<int64_t>(std::hash<std::string>()(text) >> 1 | 1);
}

}  // namespace gw
