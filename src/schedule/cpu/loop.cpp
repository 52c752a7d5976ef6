// Schedules of plain loops, whose axes may run in any order.
#include "schedule/cpu/loop.h"

#include <algorithm>
#include <bit>

#include "fusion/cost.h"
#include "fusion/lane_costs.h"
#include "schedule/cpu/cost.h"

namespace gw::cpu {
namespace {

constexpr int64_t most_interleaved = 8;
constexpr size_t most_squares = 4;
constexpr int narrowest_square = 4;
constexpr int64_t most_unrolled_work = 6;
constexpr int64_t most_work_in_a_nest = 1024;

class LoopChoices {
 public:
  LoopChoices(const Formula& body, const StageContext& context)
      : body_(body),
        context_(context),
        axes_(body.coordinates[0]),
        last_(static_cast<int>(axes_.size()) - 1),
        lanes_(lanes_for(body, context.target)),
        roots_(roots_of(body)),
        work_(static_cast<int64_t>(cost_of(body, roots_)) + 1) {
    for (const Axis& axis : axes_) costs_.emplace_back(body, axis, lanes_);
  }

  Candidates list() {
    add_plain(last_, costs_[last_].total(), false);
    // One of several stages makes its lines in order.
    if (context_.line_rows) return std::move(found_);
    if (can_interleave()) {
      const LaneCosts& costs = costs_[last_ - 1];
      const double storing = (1 + likely(axes_[last_].extent)) / costs.filled();
      add_plain(last_ - 1, costs.of(roots_) + costs.of_loop() + storing, true);
    }
    for (int axis = 0; axis <= last_; ++axis) {
      if (axis != last_)
        add_plain(axis, costs_[axis].total() * slowdown_out_of_order(axes_[axis]), false);
      for (int cross = 0; cross <= last_ && is_stored_along(axis, 1); ++cross) {
        if (cross == axis) continue;
        add_squares(axis, cross, lanes_);
        // A short side would leave most of a square idle.
        const int half = lanes_ / 2;
        if (half >= narrowest_square && (may_be_short(axis, half) || may_be_short(cross, half)))
          add_squares(axis, cross, half);
      }
    }
    return std::move(found_);
  }

 private:
  bool is_stored_along(int axis, const Size& stride) const {
    return std::ranges::all_of(body_.stores, [&](const Store& store) {
      return stride_along(store.offset, axes_[axis].index) == stride;
    });
  }

  bool may_be_short(int axis, int length) const {
    return axes_[axis].extent.as_symbol() || provably_at_most(axes_[axis].extent, length);
  }

  bool can_interleave() const {
    const Size& count = axes_[last_].extent;
    return last_ > 0 && count.is_constant() && count != 0 && count.constant() <= most_interleaved &&
           is_stored_along(last_, 1) && is_stored_along(last_ - 1, count);
  }

  // Otherwise bytes go in step with floats, and take a quarter of a register.
  bool fills_registers_with_bytes() const {
    const auto suits = [&](const Expr& expr) {
      const auto* load = expr.as<Load>();
      const auto stride = load ? stride_along(load->offset, axes_[last_].index) : std::nullopt;
      return byte_width(compute_type(expr.dtype)) == 1 &&
             (expr.as<Apply>() || expr.as<Literal>() || stride == Size(0) || stride == Size(1));
    };
    const Size& run = axes_[last_].extent;
    return (run.is_constant() ? run.constant() >= 16 * lanes_ : last_ == 0) &&
           is_stored_along(last_, 1) && std::ranges::all_of(body_.exprs, suits);
  }

  void add_plain(int axis, double cost, bool interleaves) {
    const Size group = interleaves ? axes_[last_].extent : Size(1);
    const int64_t work = work_ * likely(group);
    // Tasks hold whole runs along the lanes where those are short, and whole cache lines otherwise.
    constexpr int64_t most_work_in_a_run = 32'768;
    const Size& run = axes_[axis].extent;
    const bool whole_runs =
        run.is_constant() && run != 0 && run.constant() <= most_work_in_a_run / work;
    Size unit = whole_runs ? run : context_.target.cache_line_bytes;
    // Short loops around a short run then have fixed bounds too.
    for (int outer = axis - 1; outer >= 0 && whole_runs && axis == last_; --outer) {
      const Size larger = unit * axes_[outer].extent;
      if (!larger.is_constant() || larger == 0 || larger.constant() * work > most_work_in_a_nest)
        break;
      unit = larger;
    }
    const RowWork elements{
        interleaves ? extent_of(axes_other_than(body_, {last_})) : body_.extent(0), work, unit};

    // The hardware's prefetching stops at the end of each page, which slows a long copy.
    constexpr int64_t distance = 512;
    const int64_t best_distance = provably_at_most(run, 4 * distance) ? 0 : distance;
    const bool is_usual = axis == last_;
    const int best_vectors = is_usual && fills_registers_with_bytes() ? 4 : 1;
    for (const auto& [task, sharing] : task_sizes(elements, context_)) {
      for (const int vectors : {best_vectors, 2}) {
        for (const int64_t ahead : {int64_t{0}, distance}) {
          if (!is_usual && (vectors != best_vectors || ahead > 0)) continue;
          const double slowdown =
              (vectors == best_vectors ? 1 : 1.05) * (ahead == best_distance ? 1 : 1.05);
          found_.push_back({LoopSchedule{axis, vectors * lanes_, task, ahead, interleaves},
                            points_of(body_) * cost * sharing * slowdown});
        }
      }
    }
  }

  // The largest parts of the formula that are cheaper along `cross`, with their transposing.
  std::set<ExprId> worth_transposing(const LaneCosts& along, const LaneCosts& cross,
                                     double transposing) const {
    const size_t count = body_.exprs.size();
    std::vector<double> all_along(count);
    std::vector<double> all_across(count);
    std::vector<double> best(count);
    std::vector<bool> is_transposed(count);
    for (ExprId id = 0; id < count; ++id) {
      best[id] = all_along[id] = along.own(id);
      all_across[id] = cross.own(id);
      // What lies under a guard or a lookup can be evaluated only with it.
      const bool is_divisible = body_.exprs[id].as<Apply>() != nullptr;
      for (const ExprId operand : operands_of(body_.exprs[id])) {
        all_along[id] += all_along[operand];
        all_across[id] += all_across[operand];
        best[id] += is_divisible ? best[operand] : all_along[operand];
      }
      is_transposed[id] = all_across[id] + transposing < best[id];
      if (is_transposed[id]) best[id] = all_across[id] + transposing;
    }
    std::set<ExprId> chosen;
    std::set<ExprId> pending(roots_.begin(), roots_.end());
    while (!pending.empty()) {
      const ExprId id = pending.extract(std::prev(pending.end())).value();
      if (is_transposed[id]) {
        chosen.insert(id);
      } else if (const auto* call = body_.exprs[id].as<Apply>()) {
        pending.insert(call->operands.begin(), call->operands.end());
      }
    }
    return chosen;
  }

  // Whether the formula is little more than a copy.
  bool is_short() const {
    return work_ <= most_unrolled_work && std::ranges::all_of(body_.exprs, [](const Expr& expr) {
             return expr.as<Load>() || expr.as<Apply>() || expr.as<Literal>();
           });
  }

  void add_squares(int axis, int cross_axis, int lanes) {
    const LaneCosts along = lanes == lanes_ ? costs_[axis] : LaneCosts(body_, axes_[axis], lanes);
    const LaneCosts cross =
        lanes == lanes_ ? costs_[cross_axis] : LaneCosts(body_, axes_[cross_axis], lanes);
    // Each vector of a square is stored and loaded twice, and shuffled in several rounds. Narrow
    // vectors go through both at twice the rate.
    const double transposing = lanes * (3 + std::bit_width(static_cast<unsigned>(lanes)) / 2.0) *
                               lanes / lanes_ / (along.filled() * cross.filled());
    const std::set<ExprId> transposed = worth_transposing(along, cross, transposing);
    if (transposed.empty() || transposed.size() > most_squares) return;
    const double cost = along.of(roots_, transposed) + along.of_stores() + along.of_loop() +
                        cross.of({transposed.begin(), transposed.end()}) +
                        transposing * transposed.size();
    const int64_t usual_block = byte_width(body_.exprs[roots_[0]].dtype) == 1 ? 256 : 64;
    for (const int64_t block : {usual_block, int64_t{lanes}, 4 * usual_block}) {
      const Size& length = axes_[axis].extent;
      const Size& height = axes_[cross_axis].extent;
      const RowWork blocks{
          extent_of(axes_other_than(body_, {axis, cross_axis})) * ceil_div(length, block) *
              ceil_div(height, block),
          work_ * std::min(likely(length), block) * std::min(likely(height), block)};
      for (const auto& [task, sharing] : task_sizes(blocks, context_)) {
        SquaresSchedule schedule{axis, cross_axis, lanes, transposed, block, task};
        const double total = points_of(body_) * cost * sharing * (block == usual_block ? 1 : 1.2);
        found_.push_back({schedule, total});
        schedule.is_unrolled = true;
        if (transposed.size() == 1 && is_short()) found_.push_back({schedule, 0.9 * total});
      }
    }
  }

  const Formula& body_;
  const StageContext& context_;
  const Coordinate& axes_;
  int last_;
  int lanes_;
  std::vector<ExprId> roots_;
  int64_t work_;
  std::vector<LaneCosts> costs_;  // By axis.
  Candidates found_;
};

}  // namespace

Coordinate axes_other_than(const Formula& body, std::initializer_list<int> taken) {
  Coordinate others;
  for (int axis = 0; axis < std::ssize(body.coordinates[0]); ++axis) {
    if (std::ranges::count(taken, axis) == 0) others.push_back(body.coordinates[0][axis]);
  }
  if (others.empty()) others.push_back({std::string{index_prefix} + "none", 1});
  return others;
}

Candidates candidates(const LoopStage& stage, const StageContext& context) {
  return LoopChoices(stage.body, context).list();
}

}  // namespace gw::cpu
