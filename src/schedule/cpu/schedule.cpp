#include "schedule/cpu/schedule.h"

#include <algorithm>
#include <numeric>

#include "base/overloaded.h"
#include "fusion/stages.h"
#include "schedule/cpu/cost.h"

namespace gw {

using namespace cpu;

namespace {

constexpr int64_t way_elements = 1024;  // In one way of the nearest cache.

class ShortForms {
 public:
  explicit ShortForms(const Candidates& listed) : listed_(listed) {}

  // Adds the cheapest of the listed schedules that is of a kind and passes a test.
  template <typename Schedule, typename Test>
  void add(const Size& size, int64_t longest, const Test& passes, bool is_often_short = false) {
    // A size that is worked out from others is seldom tiny.
    if (size.is_constant() || !(size.as_symbol() || is_often_short)) return;
    const Costed<StageSchedule>* best = nullptr;
    for (const auto& candidate : listed_) {
      const auto* own = std::get_if<Schedule>(&candidate.schedule);
      if (own && passes(*own) && (!best || candidate.cost < best->cost)) best = &candidate;
    }
    if (best) found.push_back({size, longest, best->schedule});
  }

  std::vector<ShortForm> found;

 private:
  const Candidates& listed_;
};

// Whether some load or store moves so far with each step along an axis.
bool has_stride(const Formula& body, const Axis& axis, const Size& stride) {
  const auto moves = [&](const Size& offset) { return stride_along(offset, axis.index) == stride; };
  return std::ranges::any_of(body.stores, moves, &Store::offset) ||
         std::ranges::any_of(body.exprs, [&](const Expr& expr) {
           return expr.as<Load>() && moves(expr.as<Load>()->offset);
         });
}

bool gathers_along(const Formula& body, const Axis& axis) {
  const std::vector<bool> varying = varying_along(body, axis.index);
  return std::ranges::any_of(body.exprs, [&](const Expr& expr) {
    return expr.as<Lookup>() && varying[expr.as<Lookup>()->index];
  });
}

// A line that fills half a vector loses to channels that fill a whole one, and so does a longer one
// with a stride, unless its pixels would evict each other from the nearest cache.
int64_t longest_line_by_channels(const SlidingInput& planes, int lanes) {
  constexpr int64_t ways = 8;
  const int64_t sets = way_elements / std::gcd(way_elements, likely(planes.input_shape.back()));
  return std::min<int64_t>(lanes / 2 * (planes.geometry.strides.back() > 1 ? 3 : 1), ways * sets);
}

std::vector<ShortForm> short_forms(const Stage& stage, const StageSchedule& schedule,
                                   const Candidates& listed, const Target& target) {
  ShortForms forms(listed);
  if (const auto* squares = std::get_if<SquaresSchedule>(&schedule)) {
    const Formula& body = std::get<LoopStage>(stage).body;
    const Coordinate& axes = body.coordinates[0];
    const auto add = [&](int absent, int other) {
      const bool stays_near = has_stride(body, axes[other], axes[absent].extent);
      forms.add<LoopSchedule>(axes[absent].extent, stays_near ? squares->lanes / 4 : 1,
                              [&](const LoopSchedule& plain) {
                                return plain.lane_axis == other && !plain.interleaves;
                              });
    };
    add(squares->cross_axis, squares->lane_axis);
    add(squares->lane_axis, squares->cross_axis);
    // Where both sides are open, the one that is stored: partial stores cost more than partial
    // loads.
    const bool stores_open = axes[squares->lane_axis].extent.as_symbol() != nullptr;
    forms.add<SquaresSchedule>(axes[stores_open ? squares->lane_axis : squares->cross_axis].extent,
                               squares->lanes - 1, [&](const SquaresSchedule& other) {
                                 return other.is_unrolled && other.lanes < squares->lanes &&
                                        other.lane_axis == squares->lane_axis &&
                                        other.cross_axis == squares->cross_axis;
                               });
  }
  if (const auto* loop = std::get_if<LoopSchedule>(&schedule)) {
    // A vector gather takes as long however few of its lanes are in use, and so does a copy, whose
    // second form is little code.
    const Formula& body = std::get<LoopStage>(stage).body;
    const Axis& axis = body.coordinates[0][loop->lane_axis];
    constexpr int64_t longest_plain_size = 128;  // A product of sizes is never tiny.
    const bool is_copy = body.exprs.size() == 1 && likely(axis.extent) <= longest_plain_size;
    if (!is_copy && !gathers_along(body, axis)) return {};
    forms.add<LoopSchedule>(
        axis.extent, is_copy ? 2 : loop->lanes / 4,
        [&](const LoopSchedule& other) {
          return other.lane_axis == loop->lane_axis - 1 && !other.interleaves;
        },
        /*is_often_short=*/is_copy);
  }
  if (const auto* reduce = std::get_if<ReduceSchedule>(&schedule)) {
    const ReduceStage& rows = std::get<ReduceStage>(stage);
    if (reduce->lanes_across_rows || rows.split || rows.body.extent(0) == 1) return {};
    const int lanes = lanes_for(rows.body, target);
    // Such as those of a resize with antialiasing, whose number follows from its scale.
    const bool has_taps = std::ranges::any_of(
        rows.body.coordinates[1], [&](const Axis& axis) { return gathers_along(rows.body, axis); });
    forms.add<ReduceSchedule>(
        rows.body.extent(1), lanes - 1,
        [&](const ReduceSchedule& other) {
          return other.lanes_across_rows && other.lanes == lanes;
        },
        /*is_often_short=*/has_taps);
  }
  if (const auto* planar = std::get_if<PlanarSchedule>(&schedule)) {
    constexpr int64_t most_pixels = 4;
    const SlidingInput& input = *sliding_input(stage)->planes;
    const Size& length = input.input_shape.end()[-2];
    if (length.as_symbol() && provably_at_most(planar->lanes, input.output_shape.back())) {
      // Planes that lie whole pages apart would all meet in one set of the cache.
      const int64_t longest = longest_line_by_channels(input, planar->lanes);
      const Size is_spread = min(floor_mod(product(spatial(input.input_shape)), way_elements), 1);
      forms.add<WindowSchedule>(
          length + longest * (1 - is_spread), longest,
          [](const WindowSchedule& window) { return window.pixels <= most_pixels; },
          /*is_often_short=*/true);
    }
  }
  if (const auto* matmul = std::get_if<MatMulSchedule>(&schedule)) {
    const ProductSchedule& product = matmul->parts[0];
    // Dot products serve the fewest columns with no second copy of the code that packs the rows.
    if (matmul->parts.size() > 1 || product.tile.vectors == 1 || product.most_dotted_columns > 0)
      return {};
    forms.add<MatMulSchedule>(
        std::get<MatMulStage>(stage).parts[0].epilogue.extent(column_coordinate),
        product.tile.lanes, [&](const MatMulSchedule& other) {
          const Tile& tile = other.parts[0].tile;
          return tile.vectors == 1 && tile.instruction == product.tile.instruction &&
                 other.is_serial == matmul->is_serial;
        });
    // A launch has one grid. Both forms have a single panel where the short one runs.
    for (ShortForm& form : forms.found)
      std::get<MatMulSchedule>(form.schedule).blocking = matmul->blocking;
  }
  return std::move(forms.found);
}

Candidates all_candidates(const Stage& stage, const StageContext& context) {
  const Overloaded list{[](const CallStage&) { return Candidates(); },
                        [&](const auto& own) { return candidates(own, context); }};
  Candidates listed = std::visit(list, stage);
  if (const SlidingInput* input = sliding_input(stage);
      input && input->planes && !context.line_rows) {
    const auto* conv = std::get_if<ConvStage>(&stage);
    add_planar(conv ? as_window(*conv) : std::get<WindowStage>(stage), context, listed);
  }
  return listed;
}

// Those that read their weights in these layouts. There may be none.
Candidates sharing_candidates(const Stage& stage, StageContext context,
                              const std::vector<WeightLayout>& layouts) {
  if (std::ranges::none_of(layouts, &WeightLayout::panel_width)) return {};
  context.given_layouts = layouts;
  Candidates listed = all_candidates(stage, context);
  std::erase_if(listed, [&](const auto& own) { return product_layouts(own.schedule) != layouts; });
  return listed;
}

}  // namespace

// The stages of a list hardly affect each other, so each candidate varies one of them.
std::vector<Costed<CpuSchedule>> cpu_candidates(const Kernel& kernel,
                                                const ScheduleContext& context) {
  std::vector<Candidates> lists;
  Costed<CpuSchedule> cheapest{};
  for (size_t i = 0; i < kernel.stages.size(); ++i) {
    const StageContext own{context, kernel.handoffs.empty()
                                        ? std::nullopt
                                        : std::optional(line_shape(kernel, i).rows)};
    Candidates& listed = lists.emplace_back();
    if (i < context.shared_layouts.size())
      listed = sharing_candidates(kernel.stages[i], own, context.shared_layouts[i]);
    if (listed.empty()) listed = all_candidates(kernel.stages[i], own);
    const auto best = std::ranges::min_element(listed, {}, &Costed<StageSchedule>::cost);
    std::rotate(listed.begin(), best, best + 1);
    cheapest.schedule.stages.push_back(listed[0].schedule);
    cheapest.cost += listed[0].cost;
  }

  std::vector<Costed<CpuSchedule>> all{cheapest};
  for (size_t i = 0; i < lists.size(); ++i) {
    for (const auto& [schedule, cost] : std::span(lists[i]).subspan(1)) {
      all.push_back({cheapest.schedule, cheapest.cost + (cost - lists[i][0].cost)});
      all.back().schedule.stages[i] = schedule;
    }
  }
  if (lists.size() == 1) {
    for (auto& [schedule, cost] : all) {
      schedule.when_short =
          short_forms(kernel.stages[0], schedule.stages[0], lists[0], context.target);
    }
  }
  return all;
}

std::optional<DType> operand_type_of(const CpuSchedule& schedule) {
  std::optional<DType> coarsest;
  for (const StageSchedule& stage : schedule.stages) {
    const auto* matmul = std::get_if<MatMulSchedule>(&stage);
    const auto* conv = std::get_if<DirectConvSchedule>(&stage);
    const auto* attention = std::get_if<AttentionSchedule>(&stage);
    if (attention && attention->codes) return DType::F16;
    if (!matmul && !conv) continue;
    if (matmul && matmul->nibbles) coarsest = DType::I8;
    const Instruction::Facts& facts =
        (conv ? conv->product : matmul->parts[0]).tile.instruction->facts;
    if (!facts.left || coarsest == DType::I8) continue;
    const bool has_words = facts.codes && facts.left == DType::I16;
    coarsest = has_words                   ? coarsest.value_or(DType::F16)
               : facts.left == DType::BF16 ? DType::BF16
                                           : DType::I8;
  }
  return coarsest;
}

std::vector<WeightLayout> product_layouts(const StageSchedule& stage) {
  std::vector<WeightLayout> layouts;
  const auto add = [&](const ProductSchedule& product) {
    layouts.push_back({product.right == RightOperand::Evaluated ? 0 : product.tile.panel_width(),
                       product.right == RightOperand::Stored ? product.tile.unit() : 1});
  };
  std::visit(
      Overloaded{[&](const MatMulSchedule& matmul) { std::ranges::for_each(matmul.parts, add); },
                 [&](const DirectConvSchedule& conv) { add(conv.product); },
                 [&](const WinogradSchedule& conv) {
                   layouts.push_back({conv.tile.panel_width(), 1, conv.outputs});
                 },
                 [](const auto&) {}},
      stage);
  return layouts;
}

std::vector<WeightLayout> weight_layouts(const CpuSchedule& schedule) {
  std::vector<WeightLayout> layouts;
  for (const StageSchedule& stage : schedule.stages) {
    std::ranges::copy_if(product_layouts(stage), std::back_inserter(layouts),
                         &WeightLayout::panel_width);
    if (const auto* window = std::get_if<WindowSchedule>(&stage))
      layouts.push_back({window->lanes});
    if (const auto* planar = std::get_if<PlanarSchedule>(&stage))
      layouts.push_back({planar->filters});
  }
  return layouts;
}

}  // namespace gw
