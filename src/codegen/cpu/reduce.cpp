// Reductions: several passes over a row that stays in cache, or over one chunk of a split row.
#include <algorithm>

#include "codegen/arithmetic.h"
#include "codegen/cpu/frame.h"
#include "codegen/loops.h"
#include "fusion/cost.h"

namespace gw::codegen {
namespace {

constexpr int row_coordinate = 0;
constexpr int position_coordinate = 1;
// Each lane sums at most this many f32 elements before they join an f64 total.
constexpr int64_t most_additions = 128;

class ReduceEmitter {
 public:
  ReduceEmitter(Frame& frame, const ReduceStage& stage)
      : frame_(frame),
        builder_(frame.builder),
        stage_(stage),
        body_(stage.body),
        rows_(body_.extent(row_coordinate)),
        length_(body_.extent(position_coordinate)),
        width_(choose_width()) {
    if (!stage.split) plan_caches();
  }

  Size emit() {
    const bool merges_only = stage_.split && stage_.split->pass == stage_.pass_count() &&
                             roots(stage_.pass_count()).empty();
    const Size chunks = stage_.split && !merges_only ? stage_.split->chunks : Size(1);
    const Size chunk_length = round_up(ceil_div(length_, chunks), most_additions);
    const int row_width = stage_.lanes_across_rows ? width_ : 1;
    const Size work =
        row_width * max(merges_only ? Size(1) : length_, 1) * 2 * (stage_.pass_count() + 1);
    const Size rows_per_task =
        row_width * (chunks == 1 ? ceil_div(least_task_work, work) : Size(1));
    const Size row_tasks = ceil_div(rows_, rows_per_task);

    for_each_run(
        builder_, builder_.first_task(), builder_.end_task(), row_tasks,
        [&](const Size& chunk, const Size& first, const Size& last) {
          chunk_ = chunks == 1 ? Size(0) : chunk;
          begin_ = builder_.let(min(chunk_ * chunk_length, length_));
          end_ = chunks == 1 ? length_ : builder_.let(min(begin_ + chunk_length, length_));
          const Size first_row = row_tasks == 1 ? Size(0) : builder_.let(first * rows_per_task);
          const Size end_row =
              row_tasks == 1 ? rows_ : builder_.let(min(last * rows_per_task, rows_));
          frame_.point(body_).sweep(row_coordinate, first_row, end_row, row_width,
                                    [&](Point& point, const Size& row) { emit_row(point, row); });
        });
    return chunks * row_tasks;
  }

 private:
  // Several registers wide, so that the additions don't wait for each other.
  int choose_width() const {
    const Size& extent =
        body_.lane_axis(stage_.lanes_across_rows ? row_coordinate : position_coordinate).extent;
    const int lanes = frame_.lanes(body_);
    if (!extent.is_constant()) return 2 * lanes;
    return lanes * (extent.constant() >= 4 * lanes ? 4 : extent.constant() >= 2 * lanes ? 2 : 1);
  }

  // What a pass evaluates at each position. The pass after the last reduction's makes the stores.
  std::vector<ExprId> roots(int pass) const {
    std::vector<ExprId> found;
    for (size_t i = 0; i < stage_.passes.size(); ++i) {
      if (stage_.passes[i] == pass) found.push_back(body_.values[i]);
    }
    for (const Store& store : body_.stores) {
      if (pass == stage_.pass_count() && !store.per_row) found.push_back(store.value);
    }
    return found;
  }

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
                       const std::function<void(Point&)>& visit) {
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

  DType type_of(size_t reduction) const {
    return compute_type(body_.exprs[body_.values[reduction]].dtype);
  }

  Val identity_of(size_t reduction) {
    return literal(builder_, identity(stage_.reductions[reduction], type_of(reduction)));
  }

  bool is_rounded_sum(size_t reduction) const {
    return stage_.reductions[reduction] == Reduction::Sum && type_of(reduction) == DType::F32;
  }

  void accumulate(size_t reduction, const Variable& total, const Val& value) const {
    total.set(apply(combiner(stage_.reductions[reduction]),
                    {total.get(), cast(value, total.slot.dtype)}));
  }

  // Sets the results of the reductions of one pass.
  void reduce(Point& row, int pass) {
    const int64_t block = most_additions * (stage_.lanes_across_rows ? 1 : width_);
    const bool is_long = !provably_at_most(length_, block);
    std::map<size_t, Variable> totals;
    for (size_t i = 0; i < stage_.passes.size(); ++i) {
      if (stage_.passes[i] != pass) continue;
      totals[i] = builder_.variable(splat(
          cast(identity_of(i), is_long && is_rounded_sum(i) ? DType::F64 : type_of(i)), width_));
    }
    for_each_block(builder_, begin_, end_, block, [&](const Size& first, const Size& count) {
      std::map<size_t, Variable> parts;
      for (const auto& [i, total] : totals)
        parts[i] = builder_.variable(splat(identity_of(i), width_));
      visit_positions(row, pass, first, first + count, [&](Point& point) {
        for (const auto& [i, part] : parts) {
          accumulate(i, part,
                     only_active(point.value(body_.values[i]), point.lanes(), identity_of(i)));
        }
      });
      for (const auto& [i, total] : totals) accumulate(i, total, parts[i].get());
    });
    for (const auto& [i, total] : totals) {
      const Val result = stage_.lanes_across_rows
                             ? total.get()
                             : reduce_lanes(combiner(stage_.reductions[i]), total.get());
      row.anchor_results[i] = cast(result, type_of(i));
    }
  }

  Pointer partial(size_t reduction, const Size& chunk, const Size& row) {
    return frame_.buffer(stage_.split->partials[reduction]) + (chunk * rows_ + row);
  }

  Val merged(size_t reduction, const Point& point, const Size& row) {
    const DType wide = is_rounded_sum(reduction) ? DType::F64 : type_of(reduction);
    const Variable total =
        builder_.variable(splat(cast(identity_of(reduction), wide), point.lanes().width));
    builder_.loop(0, stage_.split->chunks, [&](const Size& chunk) {
      accumulate(reduction, total, load(partial(reduction, chunk, row), point.lanes()));
    });
    return cast(total.get(), type_of(reduction));
  }

  void emit_row(Point& point, const Size& row) {
    point.anchor_results.resize(stage_.passes.size());
    const int first_pass = stage_.split ? stage_.split->pass : 0;
    for (size_t i = 0; i < stage_.passes.size(); ++i) {
      if (stage_.passes[i] < first_pass) point.anchor_results[i] = merged(i, point, row);
    }
    for (int pass = first_pass; pass < stage_.pass_count(); ++pass) {
      reduce(point, pass);
      if (!stage_.split) continue;
      for (size_t i = 0; i < stage_.passes.size(); ++i) {
        if (stage_.passes[i] == pass)
          store(point.anchor_results[i], partial(i, chunk_, row), point.lanes());
      }
      return;
    }
    emit_stores(point);
  }

  void emit_stores(const Point& row) {
    const auto store_some = [&](Point& point, bool per_row) {
      for (const Store& store : body_.stores) {
        if (store.per_row == per_row) point.store(store);
      }
    };
    builder_.when(builder_.equal(chunk_, 0), [&] {
      Point first = row.at(position_coordinate, 0);
      store_some(first, true);
    });
    if (roots(stage_.pass_count()).empty()) return;
    visit_positions(row, stage_.pass_count(), begin_, end_,
                    [&](Point& point) { store_some(point, false); });
  }

  struct Cache {
    int pass;  // The one that fills it.
    Pointer values;
  };

  Frame& frame_;
  Builder& builder_;
  const ReduceStage& stage_;
  const Formula& body_;
  Size rows_;
  Size length_;
  int width_;
  std::map<ExprId, Cache> caches_;
  // The part of each row that the current task covers.
  Size chunk_;
  Size begin_;
  Size end_;
};

}  // namespace

Size emit(Frame& frame, const ReduceStage& stage) { return ReduceEmitter(frame, stage).emit(); }

}  // namespace gw::codegen
