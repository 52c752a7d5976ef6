// Picks the emitter of a GPU kernel, or says why there is none.
#include <fmt/format.h>

#include "base/error.h"
#include "base/overloaded.h"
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

KernelCode generate_for_gpu(const Surroundings& surroundings, const Kernel& kernel,
                            const GpuSchedule&) {
  gpu::Workgroup group(surroundings);
  const Overloaded emit_stage{
      [](const CallStage&) -> Size { fail_internally("a call reached a GPU"); },
      [&](const LoopStage& stage) {
        return group.for_each_element(stage.body.extent(0), [&](const Size& element) {
          group.point(stage.body).at(0, element).store_all();
        });
      },
      [&](const auto& stage) {
        if constexpr (requires { gpu::emit(group, stage); }) {
          return gpu::emit(group, stage);
        } else {
          return gpu::emit(group, stage, kernel.half_operands);
        }
      }};
  KernelCode code = group.finish(std::visit(emit_stage, kernel.stages.front()));

  // CUDA and HIP pass 4 KB of arguments.
  constexpr size_t most_words = 512;
  if (2 * (code.buffers.size() + 1) + code.sizes.size() > most_words) {
    fail("node '{}' takes {} tensors, which is more than a GPU's kernel can be given",
         fmt::join(kernel.members.back().sources(), "', '"), code.buffers.size());
  }
  return code;
}

}  // namespace gw::codegen
