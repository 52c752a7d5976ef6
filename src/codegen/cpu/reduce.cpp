// Reductions: several passes over a row that stays in cache, or over one chunk of a split row.
#include <algorithm>

#include "codegen/common/reduce_passes.h"
#include "codegen/cpu/frame.h"
#include "codegen/ir/loops.h"
#include "codegen/maths/arithmetic.h"
#include "fusion/cost.h"

namespace gw::codegen {
namespace {

// Several registers wide, so that the additions don't wait for each other.
int choose_width(const Frame& frame, const ReduceStage& stage) {
  const Size& extent = stage.body.lane_axis(stage.lanes_across_rows ? 0 : 1).extent;
  const int lanes = frame.lanes(stage.body);
  if (!extent.is_constant()) return 2 * lanes;
  return lanes * (extent.constant() >= 4 * lanes ? 4 : extent.constant() >= 2 * lanes ? 2 : 1);
}

class ReduceEmitter final : public ReducePasses {
 public:
  ReduceEmitter(Frame& frame, const ReduceStage& stage, int width)
      : ReducePasses(frame, stage, width, stage.lanes_across_rows ? 1 : width), frame_(frame) {
    if (!stage.split) plan_caches();
  }

  Size emit() {
    const Size chunks = chunk_count();
    const int row_width = stage_.lanes_across_rows ? width_ : 1;
    const Size work =
        row_width * max(merges_only() ? Size(1) : length_, 1) * 2 * (stage_.pass_count() + 1);
    const Size rows_per_task =
        row_width * (chunks == 1 ? ceil_div(least_task_work, work) : Size(1));
    const Size row_tasks = ceil_div(rows_, rows_per_task);

    for_each_run(
        builder_, builder_.first_task(), builder_.end_task(), row_tasks,
        [&](const Size& chunk, const Size& first, const Size& last) {
          start_chunk(chunk);
          const Size first_row = row_tasks == 1 ? Size(0) : builder_.let(first * rows_per_task);
          const Size end_row =
              row_tasks == 1 ? rows_ : builder_.let(min(last * rows_per_task, rows_));
          frame_.point(body_).sweep(row_coordinate, first_row, end_row, row_width,
                                    [&](Point& point, const Size& row) { emit_row(point, row); });
        });
    return chunks * row_tasks;
  }

 private:
  // Keeps costly values, such as a softmax's exponentials, for the later passes that use them.
  void plan_caches() {
    const std::vector<bool> varying =
        varying_along(body_, body_.lane_axis(position_coordinate).index);
    std::map<ExprId, int> first_pass;
    for (int pass = 0; pass <= stage_.pass_count(); ++pass) {
      std::set<ExprId> seen;
      for (std::vector<ExprId> pending = roots(pass); !pending.empty();) {
        const ExprId id = pending.back();
        pending.pop_back();
        if (!varying[id] || !seen.insert(id).second || caches_.contains(id)) continue;
        first_pass.try_emplace(id, pass);
        if (first_pass[id] < pass && cost_of(body_, {id}) > round_trip_cost) {
          const Size count = length_ * (stage_.lanes_across_rows ? width_ : 1);
          caches_[id] = {first_pass[id],
                         frame_.scratch(compute_type(body_.exprs[id].dtype), count)};
        } else if (const auto* call = body_.exprs[id].as<Apply>()) {
          pending.insert(pending.end(), call->operands.begin(), call->operands.end());
        }
      }
    }
  }

  void visit_positions(const Point& row, int pass, const Size& begin, const Size& end,
                       const std::function<void(Point&)>& visit) override {
    const int width = stage_.lanes_across_rows ? 1 : width_;
    row.sweep(position_coordinate, begin, end, width, [&](Point& point, const Size& position) {
      const Size slot = position * (width_ / width);
      for (const auto& [id, cache] : caches_) {
        if (cache.pass < pass) point.define(id, load(cache.values + slot, point.lanes()));
      }
      visit(point);
      for (const auto& [id, cache] : caches_) {
        if (cache.pass == pass) store(point.value(id), cache.values + slot, point.lanes());
      }
    });
  }

  Val combine_sharers(Fn fn, const Val& total) override {
    return stage_.lanes_across_rows ? total : reduce_lanes(fn, total);
  }

  void once_for_each_row(const Builder::Block& body) override { body(); }

  struct Cache {
    int pass;  // The one that fills it.
    Pointer values;
  };

  Frame& frame_;
  std::map<ExprId, Cache> caches_;
};

}  // namespace

Size emit(Frame& frame, const ReduceStage& stage) {
  return ReduceEmitter(frame, stage, choose_width(frame, stage)).emit();
}

}  // namespace gw::codegen
