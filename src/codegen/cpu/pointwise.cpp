// The plain loop.
#include <algorithm>

#include "codegen/cpu/frame.h"
#include "fusion/cost.h"

namespace gw::codegen {

Size emit(Frame& frame, const LoopStage& stage) {
  const Formula& body = stage.body;
  std::vector<ExprId> stored;
  stored.reserve(body.stores.size());
  for (const Store& store : body.stores) stored.push_back(store.value);
  const auto cost = static_cast<int64_t>(cost_of(body, stored)) + 1;

  // Tasks hold whole runs of the last axis where those are short, and whole cache lines otherwise.
  const Size& run = body.lane_axis(0).extent;
  const int64_t wanted = std::max<int64_t>(least_task_work / cost, 1);
  const bool whole_runs = run.is_constant() && run != 0 && run.constant() <= wanted;
  const Size per_task = round_up(wanted, whole_runs ? run : Size(frame.target.cache_line_bytes));

  Builder& builder = frame.builder;
  const Size count = body.extent(0);
  const Size tasks = ceil_div(count, per_task);
  const Size begin = tasks == 1 ? Size(0) : builder.first_task() * per_task;
  const Size end = tasks == 1 ? count : builder.let(min(builder.end_task() * per_task, count));
  // The hardware's prefetching stops at the end of each page, which slows a long copy.
  constexpr int64_t fetch_distance = 512;
  const Point origin = provably_at_most(run, 4 * fetch_distance)
                           ? frame.point(body)
                           : frame.point(body).fetching_ahead(0, fetch_distance, Cache::Nearest);
  origin.sweep(0, begin, end, frame.lanes(body),
               [](Point& point, const Size&) { point.store_all(); });
  return tasks;
}

}  // namespace gw::codegen
