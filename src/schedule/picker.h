// Lets a tuner or a test overrule the cost model.
#pragma once

#include <functional>
#include <vector>

namespace gw {

struct Candidate;
struct Kernel;
struct ScheduleContext;

// Gives the position of one of a kernel's candidates, which come cheapest first.
using SchedulePicker =
    std::function<size_t(const Kernel&, const ScheduleContext&, const std::vector<Candidate>&)>;

}  // namespace gw
