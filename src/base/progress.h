// How long work reports its progress.
#pragma once

#include <cstdint>
#include <functional>
#include <string_view>

namespace gw {

// Called from one thread at a time. `total` is 0 where the amount of work is unknown.
// It may throw, which abandons the work.
using Progress = std::function<void(std::string_view activity, int64_t done, int64_t total)>;

inline void ignore_progress(std::string_view /*activity*/, int64_t /*done*/, int64_t /*total*/) {}

}  // namespace gw
