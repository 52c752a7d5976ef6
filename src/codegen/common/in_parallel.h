// Shares the compiler's own work between threads.
#pragma once

#include <cstddef>
#include <functional>

namespace gw::codegen {

// Runs `work` on each number below `count`, starting them in order. Only the calling thread runs
// `report`, before each of its own.
void in_parallel(size_t count, const std::function<void(size_t)>& work,
                 const std::function<void(size_t)>& report);

}  // namespace gw::codegen
