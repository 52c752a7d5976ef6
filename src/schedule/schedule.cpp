#include "schedule/schedule.h"

#include <algorithm>
#include <map>

#include "base/overloaded.h"
#include "fusion/constant_view.h"
#include "fusion/stages.h"

namespace gw {
namespace {

template <typename Schedule>
std::vector<Candidate> cheapest_first(std::vector<Costed<Schedule>> listed) {
  std::multimap<double, Schedule*> by_cost;  // Equals keep their order.
  for (auto& [schedule, cost] : listed) by_cost.emplace(cost, &schedule);
  std::vector<Candidate> result;
  result.reserve(listed.size());
  for (const auto& [cost, schedule] : by_cost) result.push_back({{std::move(*schedule), cost}});
  return result;
}

std::string constants_in(const Formula& formula, std::span<const Storage> storages) {
  std::string identities;
  for (const Expr& expr : formula.exprs) {
    const Load* load = expr.as<Load>();
    if (load && storages[load->storage].kind == Storage::Kind::Constant)
      identities += identity_of(storages[load->storage].constant) + ' ';
  }
  return identities;
}

// Equal for kernels that multiply by the same constants.
std::string weights_key(const Kernel& kernel, std::span<const Storage> storages) {
  std::string key;
  for (const Stage& stage : kernel.stages) {
    for (const Products* products : products_of(stage)) {
      for (const Formula& matrix : products->rhs) key += constants_in(matrix, storages);
    }
  }
  return key;
}

}  // namespace

std::vector<Candidate> candidates(const Kernel& kernel, const ScheduleContext& context,
                                  const std::optional<std::vector<WeightLayout>>& layouts) {
  if (std::holds_alternative<CallStage>(kernel.stages.front())) return {Candidate{}};
  std::vector<Candidate> listed = context.target.gpu
                                      ? cheapest_first(gpu_candidates(kernel, context))
                                      : cheapest_first(cpu_candidates(kernel, context));
  if (layouts) {
    std::erase_if(listed, [&](const Candidate& candidate) {
      return weight_layouts(candidate.schedule) != *layouts;
    });
  }
  return listed;
}

std::vector<KernelSchedule> schedule_kernels(std::span<const Kernel> kernels,
                                             const ScheduleContext& common,
                                             const SchedulePicker& pick,
                                             std::span<const KernelSchedule> leaders) {
  std::vector<KernelSchedule> schedules;
  std::map<std::string, std::vector<WeightLayout>> packed;
  for (const Kernel& kernel : kernels) {
    ScheduleContext context = common;
    if (const auto* leader =
            leaders.empty() ? nullptr : std::get_if<CpuSchedule>(&leaders[schedules.size()])) {
      for (const cpu::StageSchedule& stage : leader->stages)
        context.shared_layouts.push_back(product_layouts(stage));
    }
    const std::string key = weights_key(kernel, context.storages);
    std::vector<Candidate> listed;
    if (packed.contains(key)) listed = candidates(kernel, context, packed.at(key));
    if (listed.empty()) listed = candidates(kernel, context);
    schedules.push_back(std::move(listed.at(pick ? pick(kernel, context, listed) : 0).schedule));
    if (!key.empty()) packed.try_emplace(key, weight_layouts(schedules.back()));
  }
  return schedules;
}

std::string describe(const KernelSchedule& schedule) {
  return std::visit(
      Overloaded{[](std::monostate) { return std::string("a routine of the runtime"); },
                 [](const auto& own) { return describe(own); }},
      schedule);
}

std::optional<DType> operand_type_of(const KernelSchedule& schedule) {
  return std::visit(Overloaded{[](std::monostate) { return std::optional<DType>(); },
                               [](const auto& own) { return operand_type_of(own); }},
                    schedule);
}

std::vector<WeightLayout> weight_layouts(const KernelSchedule& schedule) {
  return std::visit(Overloaded{[](std::monostate) { return std::vector<WeightLayout>(); },
                               [](const auto& own) { return weight_layouts(own); }},
                    schedule);
}

}  // namespace gw
