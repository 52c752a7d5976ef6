// The candidates of the stages that need no tile: loops, scans, scatters, reductions and windows.
#include "schedule/gpu/candidates.h"
#include "schedule/gpu/cost.h"
#include "schedule/gpu/layouts.h"

namespace gw::gpu_schedule {
namespace {

template <typename Own>
void add_each_workgroup_size(Candidates& to, const Own& own, double cost = 1) {
  for (const int threads : workgroup_sizes)
    to.push_back({{threads, own}, cost * workgroup_cost(threads)});
}

// Sharers in different subgroups meet in shared memory, with an array for each reduction. A long
// sum of f32 has f64 totals.
int64_t most_shared_bytes(const Reduce& reduce, int threads, const ReduceStage& stage,
                          const Gpu& gpu) {
  const int span = reduce.across_rows ? threads : reduce.sharers;
  if (reduce.sharers == 1 || span <= gpu.subgroup_width) return 0;
  int64_t bytes = 0;
  for (size_t i = 0; i < stage.reductions.size(); ++i) {
    const DType dtype = compute_type(stage.body.exprs[stage.body.values[i]].dtype);
    const bool may_widen = dtype == DType::F32 && stage.reductions[i] == Reduction::Sum;
    bytes += byte_width(may_widen ? DType::F64 : dtype);
  }
  return bytes * threads;
}

}  // namespace

Candidates candidates(const LoopStage&, const ScheduleContext&) {
  Candidates listed;
  add_each_workgroup_size(listed, Loop{});
  return listed;
}

Candidates candidates(const ScanStage&, const ScheduleContext&) {
  Candidates listed;
  add_each_workgroup_size(listed, Scan{});
  return listed;
}

// Each owner goes through all the indices, so more owners copy faster but repeat more work.
Candidates candidates(const ScatterStage& stage, const ScheduleContext&) {
  const Size independent = max(stage.data.extent(0) * stage.updates.extent(2), 1);
  Candidates listed;
  Shape seen;
  // The cheapest comes first, as it stands for those that give the same number of owners.
  for (const int64_t budget : {1 << 16, 1 << 18, 1 << 13, 1 << 10, 1 << 6}) {
    const Size owners = max(min(floor_div(budget, independent), product(stage.extents)), 1);
    if (std::ranges::count(seen, owners) > 0) continue;
    seen.push_back(owners);
    for (const int threads : workgroup_sizes)
      listed.push_back({{threads, Scatter{owners}}, scatter_cost(budget, threads)});
  }
  return listed;
}

Candidates candidates(const ReduceStage& stage, const ScheduleContext& context) {
  const Gpu& gpu = *context.target.gpu;
  Candidates listed;
  for (const int threads : workgroup_sizes) {
    const int most_sharers = threads_to_cover(stage.body.extent(1), threads);
    for (int sharers = 1; sharers <= most_sharers; sharers *= 2) {
      for (const bool across_rows : {false, true}) {
        const bool is_same_either_way = sharers == 1 || sharers == threads;
        if (is_same_either_way && across_rows != stage.lanes_across_rows) continue;
        const Reduce reduce{sharers, across_rows};
        if (most_shared_bytes(reduce, threads, stage, gpu) <= gpu.shared_bytes)
          listed.push_back({{threads, reduce}, reduce_cost(reduce, threads, stage, gpu)});
      }
    }
  }
  return listed;
}

Candidates candidates(const WindowStage& stage, const ScheduleContext& context) {
  Candidates listed;
  if (!stage.weights) {
    add_each_workgroup_size(listed, Window{});
    return listed;
  }
  for (const auto& [rights, cost] : layouts_of({&*stage.weights}, context, /*is_tiled=*/false))
    add_each_workgroup_size(listed, Window{rights[0]}, cost);
  return listed;
}

}  // namespace gw::gpu_schedule
