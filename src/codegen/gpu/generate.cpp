// Picks the emitter of a GPU kernel, or says why there is none.
#include <fmt/format.h>

#include "base/error.h"
#include "codegen/gpu/workgroup.h"
#include "codegen/maths/arithmetic.h"

namespace gw::codegen {
namespace {

std::optional<std::string> missing_kernel(Value member) {
  const auto* pointwise = member.as<Pointwise>();
  if (pointwise && needs_library(pointwise->fn, member.dtype()))
    return fmt::format("{} in float64", to_string(pointwise->fn));
  return std::nullopt;
}

}  // namespace

void check_gpu_support(const FusedGraph& fused, const Target& target) {
  constexpr size_t most_names = 5;
  std::map<std::string, std::set<std::string>> nodes;  // By what they need.
  for (const Kernel& kernel : fused.kernels) {
    for (const Value member : kernel.members) {
      if (const auto missing = missing_kernel(member))
        nodes[*missing].insert(member.sources().begin(), member.sources().end());
    }
  }
  std::vector<std::string> items;
  for (const auto& [missing, names] : nodes) {
    const size_t shown = std::min(names.size(), most_names);
    items.push_back(fmt::format(
        "{} (node{} '{}'{})", missing, names.size() == 1 ? "" : "s",
        fmt::join(names.begin(), std::next(names.begin(), static_cast<ptrdiff_t>(shown)), "', '"),
        shown < names.size() ? fmt::format(" and {} more", names.size() - shown) : ""));
  }
  if (items.empty()) return;
  fail("the target {} has no kernel for {}. Compile the model for the CPU", target.machine,
       fmt::join(items, "; "));
}

Size gpu::emit(Workgroup& group, const LoopStage& stage, const gpu_schedule::Loop& schedule) {
  const int width = schedule.width;
  return group.for_each_element(floor_div(stage.body.extent(0), width), [&](const Size& run) {
    run_at(group.point(stage.body), 0, run * width, width).store_all();
  });
}

KernelCode generate_for_gpu(const Surroundings& surroundings, const Kernel& kernel,
                            const GpuSchedule& schedule) {
  gpu::Workgroup group(surroundings, schedule.threads);
  const auto emit_stage = [&](const auto& stage, const auto& own) -> Size {
    if constexpr (requires { gpu::emit(group, stage, own); }) {
      return gpu::emit(group, stage, own);
    } else {
      fail_internally("a GPU's schedule is for another kind of stage");
    }
  };
  return group.finish(std::visit(emit_stage, kernel.stages.front(), schedule.stage));
}

}  // namespace gw::codegen
