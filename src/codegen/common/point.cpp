#include "codegen/common/point.h"

#include <algorithm>

#include "base/overloaded.h"
#include "codegen/common/idioms.h"
#include "codegen/ir/loops.h"
#include "codegen/maths/arithmetic.h"
#include "fusion/kernel.h"

namespace gw::codegen {
namespace {

constexpr int cache_line_bytes = 64;

// How many runs of `extent` lie before a position, counting one that it cuts if `rounds_up`. What
// the count is a multiple of stays known.
Size runs_before(Builder& builder, const Size& position, const Size& extent, bool rounds_up) {
  Size count = rounds_up ? ceil_div(position, extent) : floor_div(position, extent);
  if (count.is_constant() || !extent.is_constant() || !builder.is_multiple(position, extent))
    return count;
  return builder.symbol_for(builder.index(count),
                            builder.known_divisor(position) / extent.constant());
}

}  // namespace

Point Point::with_axes(const Coordinate& axes, const Size& position) const {
  Shape extents;
  for (const Axis& axis : axes) extents.push_back(axis.extent);
  const std::vector<Size> digits = digits_of(*builder_, position, extents);
  Point point = *this;
  point.known_.clear();
  for (size_t i = 0; i < axes.size(); ++i) point.indices_[axes[i].index] = digits[i];
  return point;
}

void Point::run_along(const Axis& axis, const Lanes& lanes) {
  lanes_ = lanes;
  lane_index_ = axis.index;
  varying_ = std::make_shared<const std::vector<bool>>(varying_along(*formula_, axis.index));
  settled_ = nullptr;
  masks_guards_ = false;
}

Point Point::at(int coordinate, const Size& position) const {
  return with_axes(formula_->coordinates[coordinate], position);
}

Point Point::at(int coordinate, const Size& position, const Lanes& lanes) const {
  Point point = at(coordinate, position);
  point.run_along(formula_->lane_axis(coordinate), lanes);
  return point;
}

void Point::sweep(int coordinate, const Size& begin, const Size& end, int width,
                  const Visit& visit) const {
  const Coordinate& axes = formula_->coordinates[coordinate];
  // Each axis has a loop of its own, so that a short run starts without dividing its number.
  const std::function<void(size_t, const Size&, const Size&, int, const Visit&)> nest =
      [&](size_t axis, const Size& first, const Size& last, int lanes, const Visit& inner) {
        const Size& extent = axes[axis].extent;
        if (axis == 0) return sweep_axis(axes[0], first, last, lanes, inner);
        if (extent == 0) return;
        const bool is_one_run = first == 0 && last == extent;
        const bool is_whole = is_one_run || (builder_->is_multiple(first, extent) &&
                                             builder_->is_multiple(last, extent));
        const auto sweep_run = [&](Point& outer, const Size& number) {
          const Size run = builder_->let(number);
          const Size from = is_whole ? Size(0) : builder_->let(max(first - run * extent, 0));
          const Size to = is_whole ? extent : builder_->let(min(last - run * extent, extent));
          outer.sweep_axis(axes[axis], from, to, lanes, [&](Point& point, const Size& position) {
            inner(point, run * extent + position);
          });
        };
        nest(axis - 1, runs_before(*builder_, first, extent, false),
             is_one_run ? Size(1) : runs_before(*builder_, last, extent, true), 1, sweep_run);
      };
  nest(axes.size() - 1, begin, end, width, visit);
}

void Point::sweep_axis(const Axis& axis, const Size& begin, const Size& end, int width,
                       const Visit& visit) const {
  if (width == 1) {
    return builder_->loop(begin, end, [&](const Size& position) {
      Point point = with_axes({axis}, position);
      visit(point, position);
    });
  }
  Point start = with_axes({axis}, begin);
  start.run_along(axis, {width});
  start.sweep_between_guards({axis, begin, end, visit});
}

void Point::sweep_vectors(const Stretch& stretch) const {
  const auto go = [&](const Point& start) {
    for_each_vector(*builder_, stretch.begin, stretch.end, lanes_.width,
                    [&](const Size& position, const Lanes& lanes) {
                      Point point = start.with_axes({stretch.axis}, position);
                      point.lanes_ = lanes;
                      stretch.visit(point, position);
                    });
  };
  const std::vector<const Lookup*> lookups = fixed_lookups();
  if (lookups.empty()) return go(*this);
  builder_->when(builder_->less(stretch.begin, stretch.end), [&] { with_lookups(lookups, go); });
}

Point Point::fetching_ahead(int coordinate, int64_t distance, Cache into) const {
  Point point = *this;
  point.fetch_ = {formula_->lane_axis(coordinate).index, distance, into};
  return point;
}

void Point::fetch_ahead(const Load& place) const {
  if (!fetch_ || is_gathering_ || lane_stride(place.offset) != Size(1)) return;
  const std::optional<Size> stride = stride_along(place.offset, fetch_->index);
  if (!stride || *stride == 0) return;
  const Pointer first = address(place) + resolve(*stride) * fetch_->distance;
  for (int lane = 0; lane < lanes_.width; lane += cache_line_bytes / byte_width(first.dtype))
    prefetch(first + lane, fetch_->into);
}

std::optional<Size> Point::lane_stride(const Size& size) const {
  if (lanes_.width == 1) return Size(0);
  if (mentions_lane_indices(size)) return std::nullopt;
  const std::optional<Size> stride = stride_along(size, lane_index_);
  return stride ? std::optional(resolve(*stride)) : std::nullopt;
}

Point Point::single_lane(const Size& lane) const {
  Point point = *this;
  point.known_.clear();
  point.indices_[lane_index_] = builder_->let(indices_.at(lane_index_) + lane);
  for (const auto& [symbol, values] : lane_indices_)
    point.indices_[symbol] = builder_->symbol_for(lane_of(values, lane));
  point.lane_indices_.clear();
  point.lanes_ = {};
  return point;
}

Variable Point::result_variable(ExprId id) const {
  const int width = lanes_.width > 1 && (*varying_)[id] ? lanes_.width : 1;
  return builder_->variable(zeros(*builder_, compute_type(formula_->exprs[id].dtype), width));
}

Pointer Point::address(const Load& load) const {
  return memory_->buffer(load.storage) + resolve(load.offset);
}

Val Point::value(ExprId id) {
  if (const auto known = known_.find(id); known != known_.end()) return known->second;
  const Val computed = compute(id);
  return known_[id] = computed;
}

Val Point::compute(ExprId id) {
  const Expr& expr = formula_->exprs[id];
  const Overloaded cases{
      [&](const Load& source) { return loaded(id, source); },
      [&](const Literal& constant) { return literal(*builder_, constant.scalar); },
      [&](const IndexValue& index) {
        const std::optional<Size> stride = lane_stride(index.value);
        if (!stride) return lane_by_lane(id);
        const Val first = builder_->index(resolve(index.value));
        return *stride == 0 ? first
                            : multiply_add(builder_->lane_numbers(lanes_.width),
                                           builder_->index(*stride), first);
      },
      [&](const Apply& call) {
        if (const std::optional<Val> whole = as_idiom(*this, id)) return *whole;
        std::vector<Val> operands;
        operands.reserve(call.operands.size());
        for (const ExprId operand : call.operands) operands.push_back(value(operand));
        return call.fn == Fn::Cast ? cast(operands[0], expr.dtype)
                                   : apply(call.fn, std::move(operands));
      },
      [&](const Guard& guard) { return guarded(id, guard); },
      [&](const Lookup& lookup) { return looked_up(id, lookup); },
      [&](const AnchorResult& result) { return anchor_results.at(result.number); }};
  return std::visit(cases, expr.form);
}

Val Point::loaded(ExprId id, const Load& source) {
  if (mask_) return load_where(address(source), lanes_, *mask_);
  const std::optional<Size> stride = lane_stride(source.offset);
  if (const auto table = memory_->packed_table(source.storage, is_gathering_)) {
    if (stride == Size(0)) return table->read(resolve(source.offset), {});
    return stride == Size(1) && table->keeps_order ? table->read(resolve(source.offset), lanes_)
                                                   : lane_by_lane(id);
  }
  if (!stride) {
    const std::optional<Val> elements = gathered(source);
    return elements ? *elements : lane_by_lane(id);
  }
  fetch_ahead(source);
  return *stride == 0 ? load(address(source)) : load(address(source), lanes_, *stride);
}

Val Point::lane_by_lane(ExprId id) const {
  const Variable result = result_variable(id);
  builder_->loop(0, lanes_.active, [&](const Size& lane) {
    const Val scalar = single_lane(lane).value(id);
    result.set(with_lane(result.get(), lane, scalar));
  });
  return result.get();
}

void Point::store(const Store& store) {
  const Val stored = value(store.value);
  const Load place{store.storage, store.offset};
  if (const std::optional<Size> stride = lane_stride(store.offset)) {
    fetch_ahead(place);
    return codegen::store(stored, address(place), lanes_, *stride);
  }
  builder_->loop(0, lanes_.active, [&](const Size& lane) {
    codegen::store(lane_of(stored, lane), single_lane(lane).address(place));
  });
}

void Point::store_all() {
  for (const Store& each : formula_->stores) store(each);
}

}  // namespace gw::codegen
