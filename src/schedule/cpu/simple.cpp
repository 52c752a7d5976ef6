// Schedules of the stages that have no register tile: reductions, scans and scatters.
#include <algorithm>
#include <set>

#include "fusion/cost.h"
#include "fusion/lane_costs.h"
#include "fusion/stages.h"
#include "schedule/cpu/cost.h"

namespace gw::cpu {
namespace {

constexpr int row = 0;
constexpr int position = 1;
// Combining the lanes of one reduction, in operations on a vector.
constexpr double cost_of_combining = 10;

// Such as a softmax's exponentials.
std::map<ExprId, int> values_worth_keeping(const ReduceStage& stage) {
  const Formula& body = stage.body;
  const std::vector<bool> varying = varying_along(body, body.lane_axis(position).index);
  std::map<ExprId, int> first_pass;
  std::map<ExprId, int> kept;
  for (int pass = 0; pass <= stage.pass_count(); ++pass) {
    std::set<ExprId> seen;
    for (std::vector<ExprId> pending = roots_of_pass(stage, pass); !pending.empty();) {
      const ExprId id = pending.back();
      pending.pop_back();
      if (!varying[id] || !seen.insert(id).second || kept.contains(id)) continue;
      first_pass.try_emplace(id, pass);
      if (first_pass[id] < pass && cost_of(body, {id}) > round_trip_cost) {
        kept[id] = first_pass[id];
      } else if (const auto* call = body.exprs[id].as<Apply>()) {
        pending.insert(pending.end(), call->operands.begin(), call->operands.end());
      }
    }
  }
  return kept;
}

// Several registers of totals keep the additions from waiting for each other, if they are filled.
double slowdown_of_width(const Size& extent, int lanes, int vectors) {
  const bool is_filled = extent.is_constant() ? extent.constant() >= vectors * lanes : vectors <= 2;
  return vectors == 1 || is_filled ? 1 + 0.5 / vectors : vectors;
}

}  // namespace

Candidates candidates(const ReduceStage& stage, const StageContext& context) {
  const Formula& body = stage.body;
  const int lanes = lanes_for(body, context.target);
  const int64_t work = 2 * (stage.pass_count() + 1);
  const Size chunks = stage.split && !merges_only(stage) ? stage.split->chunks : Size(1);
  const Size length = merges_only(stage) ? Size(1) : ceil_div(body.extent(position), chunks);
  std::vector<std::map<ExprId, int>> keepings{stage.split ? std::map<ExprId, int>()
                                                          : values_worth_keeping(stage)};
  if (!keepings[0].empty()) keepings.emplace_back();

  Candidates found;
  for (const bool across : {stage.lanes_across_rows, !stage.lanes_across_rows}) {
    const Size& extent = body.lane_axis(across ? row : position).extent;
    const LaneCosts costs(body, body.lane_axis(across ? row : position), lanes);
    const double combining = across ? 0 : cost_of_combining / likely(body.extent(position));
    const double cycles = points_of(body) * (costs.total() + stage.passes.size() *
                                                                 (1 / costs.filled() + combining));
    for (const int vectors : {1, 2, 4}) {
      const RowWork rows{body.extent(row), max(length, 1) * work, across ? vectors * lanes : 1,
                         chunks};
      for (const auto& [task, sharing] : task_sizes(rows, context)) {
        for (const auto& kept : keepings) {
          found.push_back({ReduceSchedule{across, vectors * lanes, task, kept},
                           cycles * sharing * slowdown_of_width(extent, lanes, vectors) *
                               (kept == keepings[0] ? 1 : 1.5)});
        }
      }
    }
  }
  return found;
}

Candidates candidates(const ScanStage& stage, const StageContext& context) {
  constexpr int64_t work = 4;
  const Formula& body = stage.body;
  const int width = lanes_for(body, context.target);
  Candidates found;
  for (const int lanes : {1, width, 4 * width}) {
    const LaneCosts costs(body, body.lane_axis(lanes > 1 ? row : position), std::min(lanes, width));
    // Each step waits for the one before it, and a wide one uses more of the lines that it fetches.
    const double cycles =
        points_of(body) * (costs.total() + work / costs.filled()) *
        (lanes > 1 ? slowdown_of_width(body.lane_axis(row).extent, width, lanes / width) : 1);
    for (const auto& [task, sharing] :
         task_sizes({body.extent(row), work * max(body.extent(position), 1), lanes}, context))
      found.push_back({ScanSchedule{lanes, task}, cycles * sharing});
  }
  return found;
}

Candidates candidates(const ScatterStage& stage, const StageContext& context) {
  const Formula& data = stage.data;
  Candidates found;
  for (const auto& [task, sharing] : task_sizes({data.extent(0), data.extent(1)}, context))
    found.push_back({ScatterSchedule{lanes_for(data, context.target), task},
                     points_of(data) * sharing});
  return found;
}

}  // namespace gw::cpu
