// A schedule says how a kernel runs: its algorithm, tiles, blocks and layouts, as plain data. Any
// candidate gives right values, and the emitters only obey.
#pragma once

#include <optional>
#include <string>
#include <variant>
#include <vector>

#include "schedule/cpu/schedule.h"
#include "schedule/gpu/schedule.h"
#include "schedule/picker.h"

namespace gw {

// A call has nothing to choose.
using KernelSchedule = std::variant<std::monostate, CpuSchedule, GpuSchedule>;

struct Candidate : Costed<KernelSchedule> {};

// A kernel's legal schedules, cheapest first. There is always one, unless `layouts` is given: then
// there are only those that read the weights in those layouts.
std::vector<Candidate> candidates(const Kernel& kernel, const ScheduleContext& context,
                                  const std::optional<std::vector<WeightLayout>>& layouts = {});

// The cheapest schedule of each kernel, or the one that `pick` picks. A kernel whose weights an
// earlier one has packed is handed that layout, so that the file holds them once. For the
// same reason each follows its schedule among `leaders`, which are for another CPU, where it can.
std::vector<KernelSchedule> schedule_kernels(std::span<const Kernel> kernels,
                                             const ScheduleContext& context,
                                             const SchedulePicker& pick = nullptr,
                                             std::span<const KernelSchedule> leaders = {});

// One line, which tells a schedule from its kernel's other candidates.
std::string describe(const KernelSchedule& schedule);
// The coarsest type whose accuracy its products' operands keep. Nothing if they keep their own.
std::optional<DType> operand_type_of(const KernelSchedule& schedule);
// One for each of the kernel's sets of packed weights.
std::vector<WeightLayout> weight_layouts(const KernelSchedule& schedule);

}  // namespace gw
