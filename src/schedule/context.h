// What a schedule is chosen for, apart from its kernel.
#pragma once

#include <span>
#include <vector>

#include "fusion/kernel.h"
#include "target/target.h"

namespace gw {

class Instruction;
namespace gpu_schedule {
struct Instruction;
}

// How a kernel's constant weights lie in the file. Kernels with equal layouts share the bytes.
struct WeightLayout {
  int64_t panel_width;  // In columns.
  int unit = 1;         // The steps along the depth that lie side by side.
  // The outputs of Winograd's transform along each axis, where the weights are stored transformed.
  std::array<int, 2> winograd{1, 1};

  bool operator==(const WeightLayout&) const = default;
};

struct ScheduleContext {
  const Target& target;
  std::span<const Storage> storages;
  std::span<const Instruction* const> instructions;  // A CPU's, for products.
  bool allows_winograd = true;
  bool allows_mma = true;
  std::span<const gpu_schedule::Instruction* const> gpu_instructions;  // The best first.
  bool rounds_operands = false;  // Whether a CPU's products may use their operand type.
  // For each stage, how the file already holds its products' weights for another architecture.
  std::vector<std::vector<WeightLayout>> shared_layouts;
};

// A schedule, and the time that the cost model expects of it. Only one kernel's costs compare.
template <typename Schedule>
struct Costed {
  Schedule schedule;
  double cost;
};

}  // namespace gw
