// Flash attention. A task is a tile of the result, whose queries meet the keys a tile at a time, so
// the scores never leave shared memory.
#include <limits>

#include "codegen/common/attention.h"
#include "codegen/gpu/products.h"
#include "codegen/gpu/tile.h"
#include "codegen/ir/loops.h"
#include "codegen/maths/arithmetic.h"
#include "codegen/maths/transcendental.h"

namespace gw::codegen::gpu {
namespace {

constexpr double infinity = std::numeric_limits<double>::infinity();

class AttentionEmitter {
 public:
  AttentionEmitter(Workgroup& group, const AttentionStage& stage,
                   const gpu_schedule::Attention& schedule)
      : group_(group),
        builder_(group.builder),
        stage_(stage),
        schedule_(schedule),
        width_(schedule.tile.columns),
        pitch_(score_pitch(schedule.tile)),
        queries_(stage.score.extent(row_coordinate)),
        keys_(stage.score.extent(column_coordinate)),
        columns_(stage.values.extent(column_coordinate)),
        panels_(schedule.panels),
        column_tasks_(ceil_div(columns_, panels_ * width_)),
        rows_(schedule.tile.rows),
        scores_(group.shared(DType::F32, int64_t{rows_} * pitch_)),
        row_factors_(group.shared(DType::F32, rows_)),
        tile_(group, schedule.tile),
        sharers_(group.threads / rows_),
        maximum_(builder_.variable(real(-infinity))),
        total_(builder_.variable(real(0))) {}

  Size emit() {
    const Shape tasks{stage_.score.extent(batch_coordinate), ceil_div(queries_, rows_),
                      column_tasks_};
    const std::vector<Size> task = digits_of(builder_, group_.task(), tasks);
    batch_ = task[0];
    query_lines_ = lines_from(builder_, task[1] * rows_, rows_, queries_);
    for (size_t panel = 0; panel < panels_; ++panel) {
      column_lines_.push_back({(task[2] * panels_ + panel) * width_, width_, columns_,
                               builder_.is_multiple(columns_, panels_ * width_)});
    }
    const std::vector<Size> place = digits_of(builder_, group_.thread, {0, sharers_});
    own_row_ = place[0];
    slot_ = place[1];

    const std::vector<Sums> sums = tile_.zeros(panels_);
    for_each_block(builder_, 0, keys_, width_, [&](const Size& first, const Size& count) {
      score(lines_from(builder_, first, width_, keys_));
      const Val weights = weigh();
      builder_.when(counts(weights), [&] {
        for (const Sums& panel : sums) tile_.scale_rows(panel, row_factors_);
        add_values(first, count, sums);
      });
    });
    finish(sums);
    return product(tasks);
  }

 private:
  Val real(double value) { return builder_.real(DType::F32, value); }

  void score(const Lines& keys) {
    const Operand queries{query_lines_, schedule_.queries_along_depth,
                          [&](const Size& query, const Size& depth) {
                            return element_of(group_, stage_.queries, batch_, query, depth).value();
                          }};
    const RightOperand matrix(group_, stage_.keys, schedule_.keys);
    const Operand right{keys, schedule_.keys.along_depth, [&](const Size& key, const Size& depth) {
                          return matrix.at(batch_, depth, key);
                        }};
    const std::vector<Sums> products = tile_.zeros(1);
    tile_.multiply(queries, {&right, 1}, stage_.queries.extent(column_coordinate), products);

    group_.publish([&] {
      tile_.for_each(products, [&](const Size& row, const Size& column, std::vector<Val> product) {
        const Size key = keys.first + column;
        Point point = element_of(group_, stage_.score, batch_,
                                 query_lines_.clamp(builder_, query_lines_.first + row),
                                 keys.clamp(builder_, key));
        point.anchor_results = std::move(product);
        const Val exists = compare("slt", builder_.index(key), builder_.index(keys_));
        scores_.set(row * pitch_ + column, select(exists, point.value(), real(-infinity)));
      });
    });
  }

  // Turns the scores into weights, and finds how far each row's earlier sums must shrink. Gives
  // the sum of this thread's weights.
  Val weigh() {
    const auto for_own_scores = [&](const std::function<void(const Size&)>& visit) {
      builder_.loop(0, width_, sharers_,
                    [&](const Size& key) { visit(own_row_ * pitch_ + key + slot_); });
    };
    // A NaN is passed over here, and reaches the row's total through its own weight.
    const Val old_maximum = maximum_.get();
    for_own_scores([&](const Size& at) { maximum_.set(larger(scores_.get(at), maximum_.get())); });
    const Val maximum = group_.combine(Fn::Max, maximum_.get(), sharers_);
    maximum_.set(maximum);
    const Val shift = select(compare("oeq", maximum, real(-infinity)), real(0), maximum);
    const Val decay = exponential_of_nonpositive(old_maximum - shift);
    const Variable weights = builder_.variable(real(0));
    group_.publish([&] {
      for_own_scores([&](const Size& at) {
        const Val weight = exponential_of_nonpositive(scores_.get(at) - shift);
        scores_.set(at, weight);
        weights.set(weights.get() + weight);
      });
      set_row_factor(decay);
    });
    total_.set(multiply_add(total_.get(), decay, weights.get()));
    return weights.get();
  }

  // Whether any thread has a weight that isn't 0. If none has, no maximum has grown either.
  Condition counts(const Val& weights) {
    if (stage_.score.values.size() == 1) return {true, {}};  // Only a mask gives it a second.
    return {{}, group_.combine(Fn::Or, compare("une", weights, real(0)), group_.threads)};
  }

  void set_row_factor(const Val& factor) {
    group_.only_if(builder_.equal(slot_, 0), [&] { row_factors_.set(own_row_, factor); });
  }

  void add_values(const Size& first_key, const Size& keys, std::span<const Sums> sums) {
    const Operand weights{{0, rows_, rows_, true}, true, [&](const Size& row, const Size& key) {
                            return scores_.get(row * pitch_ + key);
                          }};
    const RightOperand matrix(group_, stage_.values, schedule_.values);
    std::vector<Operand> panels;
    panels.reserve(panels_);
    for (const Lines& lines : column_lines_) {
      panels.push_back(
          {lines, schedule_.values.along_depth, [&](const Size& column, const Size& key) {
             return matrix.at(batch_, first_key + key, column);
           }});
    }
    tile_.multiply(weights, panels, keys, sums);
  }

  void finish(std::span<const Sums> sums) {
    const Val own_total = group_.combine(Fn::Add, total_.get(), sharers_);
    group_.publish([&] { set_row_factor(own_total); });
    for (size_t panel = 0; panel < panels_; ++panel) {
      const auto finish_sum = [&](const Size& query, const Size& column,
                                  const std::vector<Val>& sum) {
        const Val total = row_factors_.get(query - query_lines_.first);
        const Val is_zero = is_zero_row(stage_, total);
        finish_element(group_, stage_.epilogue, batch_, query, column,
                       {select(is_zero, real(0), sum[0] / total)});
      };
      tile_.for_each_inside(sums.subspan(panel, 1), query_lines_, column_lines_[panel], finish_sum);
    }
  }

  Workgroup& group_;
  Builder& builder_;
  const AttentionStage& stage_;
  const gpu_schedule::Attention& schedule_;
  int width_;
  int pitch_;
  Size queries_;
  Size keys_;
  Size columns_;
  size_t panels_;
  Size column_tasks_;
  int rows_;
  Shared scores_;
  Shared row_factors_;
  Tile tile_;
  // For the softmax, each row has some threads. They agree on its maximum, and each has a part of
  // its total.
  int sharers_;
  Variable maximum_;
  Variable total_;
  Size own_row_;
  Size slot_;

  Size batch_;
  Lines query_lines_{};
  std::vector<Lines> column_lines_;
};

}  // namespace

Size emit(Workgroup& group, const AttentionStage& stage, const gpu_schedule::Attention& schedule) {
  return AttentionEmitter(group, stage, schedule).emit();
}

}  // namespace gw::codegen::gpu
