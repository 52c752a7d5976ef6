// Schedules of the stages that have no register tile: loops, reductions, scans and scatters.
#include <algorithm>
#include <set>

#include "fusion/cost.h"
#include "fusion/stages.h"
#include "schedule/cpu/cost.h"

namespace gw::cpu {
namespace {

constexpr int row = 0;
constexpr int position = 1;
// What reading against the order of memory costs.
constexpr double strided_slowdown = 4;

int lanes_for(const Formula& formula, const Target& target) {
  const ExprId result = formula.values.empty() ? formula.stores[0].value : formula.values[0];
  return target.lanes(formula.exprs[result].dtype);
}

// The cycles of an operation on each element of a formula.
double cycles_for(const Formula& formula, const Target& target) {
  double elements = 1;
  for (const Coordinate& coordinate : formula.coordinates)
    elements *= likely(extent_of(coordinate));
  return elements / lanes_for(formula, target);
}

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

Candidates candidates(const LoopStage& stage, const StageContext& context) {
  const Formula& body = stage.body;
  std::vector<ExprId> stored;
  stored.reserve(body.stores.size());
  for (const Store& store : body.stores) stored.push_back(store.value);
  const auto work = static_cast<int64_t>(cost_of(body, stored)) + 1;

  // Tasks hold whole runs of the last axis where those are short, and whole cache lines otherwise.
  constexpr int64_t most_work_in_a_run = 32'768;
  const Size& run = body.lane_axis(0).extent;
  const bool whole_runs =
      run.is_constant() && run != 0 && run.constant() <= most_work_in_a_run / work;
  const RowWork elements{body.extent(0), work, whole_runs ? run : context.target.cache_line_bytes};

  // The hardware's prefetching stops at the end of each page, which slows a long copy.
  constexpr int64_t distance = 512;
  const int64_t best_distance = provably_at_most(run, 4 * distance) ? 0 : distance;
  const int lanes = lanes_for(body, context.target);
  const double cycles = work * cycles_for(body, context.target);

  Candidates found;
  for (const auto& [task, sharing] : task_sizes(elements, context)) {
    for (const int vectors : {1, 2}) {
      for (const int64_t ahead : {int64_t{0}, distance}) {
        const double slowdown = (vectors == 1 ? 1 : 1.05) * (ahead == best_distance ? 1 : 1.05);
        found.push_back({LoopSchedule{vectors * lanes, task, ahead}, cycles * sharing * slowdown});
      }
    }
  }
  return found;
}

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
    const double cycles = work * cycles_for(body, context.target) *
                          (across == stage.lanes_across_rows ? 1 : strided_slowdown);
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
  const bool rows_are_neighbours = reads_better_along(body, row, position);
  Candidates found;
  for (const int lanes : {1, lanes_for(body, context.target)}) {
    const double cycles = work * cycles_for(body, context.target) *
                          ((lanes > 1) == rows_are_neighbours ? 1 : strided_slowdown);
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
                     cycles_for(data, context.target) * sharing});
  return found;
}

}  // namespace gw::cpu
