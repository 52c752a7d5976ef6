// Lookups, which gathers become.
#include <fmt/format.h>

#include <algorithm>
#include <utility>

#include "codegen/common/point.h"
#include "codegen/maths/arithmetic.h"

namespace gw::codegen {
namespace {

// An index as an i64, counted from the end if it is negative.
Val from_the_start(const Val& given, const Val& limit) {
  Val position = cast(given, DType::I64);
  if (!is_signed_integer(given.dtype)) return position;
  return select(compare("slt", position, given.builder->index(0)), position + limit, position);
}

// LLVM then lays out the usual path without jumps.
Condition usually(bool outcome, const Val& test) {
  Builder& builder = *test.builder;
  const Val expected = builder.integer(DType::Bool, outcome ? 1 : 0);
  return {{},
          builder.define(DType::Bool, 1,
                         fmt::format("llvm.intr.expect {}, {} : i1", test.name, expected.name))};
}

Val any_reaches(const Val& positions, const Val& limit, const Lanes& lanes) {
  const Val no = positions.builder->integer(DType::Bool, 0);
  return any_lane(only_active(compare("uge", positions, limit), lanes, no));
}

}  // namespace

void with_checked_index(const Val& given, const Size& extent,
                        const std::function<void(const Size&)>& body) {
  Builder& builder = *given.builder;
  const Val limit = builder.index(extent);
  const Val position = from_the_start(given, limit);
  builder.when(
      usually(true, compare("ult", position, limit)), [&] { body(builder.symbol_for(position)); },
      [&] { builder.report_bad_index(); });
}

// The lookups that every position along the lanes' axis makes, with one index. Outer ones come
// first.
std::vector<const Lookup*> Point::fixed_lookups() const {
  constexpr size_t most_lookups = 64;  // Each nests the code deeper.
  for (const Coordinate& coordinate : formula_->coordinates) {
    for (const Axis& axis : coordinate) {
      if (!indices_.contains(axis.index)) return {};
    }
  }
  std::vector<ExprId> reached = reach(roots_of(*formula_)).others;
  std::ranges::sort(reached, std::greater());
  std::vector<const Lookup*> lookups;
  for (const ExprId id : reached) {
    const auto* lookup = formula_->exprs[id].as<Lookup>();
    if (lookup && !(*varying_)[lookup->index] && lookups.size() < most_lookups)
      lookups.push_back(lookup);
  }
  return lookups;
}

void Point::with_lookups(std::span<const Lookup* const> lookups,
                         const std::function<void(const Point&)>& body) const {
  if (lookups.empty()) return body(*this);
  Point inner = *this;
  const Lookup& lookup = *lookups[0];
  with_checked_index(inner.value(lookup.index), lookup.extent, [&](const Size& index) {
    inner.indices_[lookup.symbol] = index;
    inner.with_lookups(lookups.subspan(1), body);
  });
}

Val Point::looked_up(ExprId id, const Lookup& lookup) {
  if (indices_.contains(lookup.symbol)) {
    const bool was_gathering = std::exchange(is_gathering_, true);
    Val element = value(lookup.body);
    is_gathering_ = was_gathering;
    return element;
  }
  if (value(lookup.index).lanes > 1) return looked_up_in_each_lane(id, lookup);
  const Variable result = result_variable(id);
  with_checked_index(value(lookup.index), lookup.extent, [&](const Size& index) {
    Point inner = *this;
    inner.indices_[lookup.symbol] = index;
    inner.is_gathering_ = true;
    result.set(splat(inner.value(lookup.body), result.slot.lanes));
  });
  return result.get();
}

bool Point::can_pick_from_a_vector(const Lookup& lookup) const {
  return builder_->abilities.permuted_lanes == lanes_.width && lookup.extent != 0 &&
         byte_width(compute_type(formula_->exprs[lookup.body].dtype)) == 4 &&
         !varying_along(*formula_, lane_index_, &lookup)[lookup.body];
}

// Indices that lie close together, as when an axis is enlarged or reflected, pick from one vector
// of neighbouring elements.
Val Point::looked_up_in_each_lane(ExprId id, const Lookup& lookup) {
  const Variable result = result_variable(id);
  const Val given = value(lookup.index);
  const int width = lanes_.width;
  Point inner = *this;
  inner.is_gathering_ = true;

  const auto scattered = [&] {
    const Val limit = builder_->index(lookup.extent);
    const Val positions = from_the_start(given, limit);
    builder_->when(
        usually(false, any_reaches(positions, limit, lanes_)),
        [&] { builder_->report_bad_index(); },
        [&] {
          Point each = inner;
          each.lane_indices_[lookup.symbol] = positions;
          result.set(splat(each.value(lookup.body), width));
        });
  };
  if (!can_pick_from_a_vector(lookup)) {
    scattered();
    return result.get();
  }
  const Val positions = cast(given, DType::I64);
  const Val first = apply(Fn::Min, {apply(Fn::Max, {lane_of(positions, 0), builder_->index(0)}),
                                    builder_->index(max(lookup.extent - width, 0))});
  const Size count = min(lookup.extent, width);
  const Val picks = positions - first;
  builder_->when({{}, any_reaches(picks, builder_->index(count), lanes_)}, scattered, [&] {
    Point near = inner;
    near.indices_[lookup.symbol] = builder_->symbol_for(first);
    near.run_along({lookup.symbol, lookup.extent}, {width, count});
    result.set(permute_lanes(splat(near.value(lookup.body), width), picks));
  });
  return result.get();
}

bool Point::mentions_lane_indices(const Size& size) const {
  return std::ranges::any_of(lane_indices_,
                             [&](const auto& entry) { return mentions(size, entry.first); });
}

// Nothing unless the offset moves in step with each index that differs between lanes.
std::optional<Val> Point::gathered(const Load& source) const {
  if (!mentions_lane_indices(source.offset)) return std::nullopt;
  std::map<std::string, Val> moving = lane_indices_;
  moving[lane_index_] = builder_->lane_numbers(lanes_.width);
  Point base = *this;
  Val offsets = zeros(*builder_, DType::I64, lanes_.width);
  for (const auto& [symbol, values] : moving) {
    const std::optional<Size> stride = stride_along(source.offset, symbol);
    if (!stride || mentions_lane_indices(*stride) || mentions(*stride, lane_index_))
      return std::nullopt;
    if (*stride != 0) offsets = multiply_add(values, builder_->index(resolve(*stride)), offsets);
    if (symbol != lane_index_) base.indices_[symbol] = 0;
  }
  return gather(base.address(source), offsets, lanes_);
}

}  // namespace gw::codegen
