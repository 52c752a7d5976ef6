#include "schedule/cpu/schedule.h"

namespace gw {

std::vector<Costed<CpuSchedule>> cpu_candidates(const Kernel&, const ScheduleContext&) {
  return {{}};
}
std::string describe(const CpuSchedule&) { return "usual"; }
std::vector<WeightLayout> weight_layouts(const CpuSchedule&) { return {}; }

}  // namespace gw
