#include "schedule/gpu/schedule.h"

namespace gw {

std::vector<Costed<GpuSchedule>> gpu_candidates(const Kernel&, const ScheduleContext&) {
  return {{}};
}
std::string describe(const GpuSchedule&) { return "usual"; }
std::vector<WeightLayout> weight_layouts(const GpuSchedule&) { return {}; }

}  // namespace gw
