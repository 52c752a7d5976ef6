// Guards, which pads and concats become. A sweep is cut wherever one changes, so that a guard is
// one branch for a whole vector and the code of each side is emitted once.
#include <algorithm>
#include <set>

#include "codegen/common/point.h"
#include "codegen/ir/loops.h"
#include "codegen/maths/arithmetic.h"

namespace gw::codegen {

bool Point::can_resolve(const Size& size) const {
  bool is_known = true;
  for_each_atom(size, [&](const Size::Atom& atom) {
    is_known = is_known && (!is_index_name(atom.name) || indices_.contains(atom.name));
  });
  return is_known;
}

// Whether a margin can change its sign only between whole vectors that follow this one.
bool Point::is_aligned(const Size& margin, const Size& stride) const {
  return (stride == 1 && builder_->is_multiple(resolve(margin), lanes_.width)) ||
         (stride == -1 && builder_->is_multiple(resolve(margin) + 1, lanes_.width));
}

// Lowers `distance` to the number of positions for which the guards that this point reaches stay
// as they are.
void Point::find_next_change(const std::vector<ExprId>& roots,
                             const std::vector<bool>& leads_to_one,
                             const Variable& distance) const {
  std::set<ExprId> seen;
  for (std::vector<ExprId> pending = roots; !pending.empty();) {
    const ExprId id = pending.back();
    pending.pop_back();
    if (!leads_to_one[id] || !seen.insert(id).second) continue;
    if (!(*settled_)[id]) {
      std::ranges::copy(operands_of(formula_->exprs[id]), std::back_inserter(pending));
      continue;
    }
    const Guard& guard = *formula_->exprs[id].as<Guard>();
    const Size margin = resolve(guard.margin);
    const int64_t stride = lane_stride(guard.margin).value().constant();
    const auto take = [&](ExprId side, bool ends, const Size& slack) {
      if (ends) {
        const Size steps = floor_div(builder_->let(slack), std::abs(stride)) + 1;
        distance.set(apply(Fn::Min, {distance.get(), builder_->index(steps)}));
      }
      find_next_change({side}, leads_to_one, distance);
    };
    builder_->when(
        builder_->less(-1, margin), [&] { take(guard.inside, stride < 0, margin); },
        [&] { take(guard.outside, stride > 0, -margin - 1); });
  }
}

void Point::sweep_between_guards(const Axis& axis, const Size& begin, const Size& end, int width,
                                 const Visit& visit) const {
  Point start = *this;
  const auto sweep_part = [&](const Size& first, const Size& last) {
    for_each_vector(*builder_, first, last, width, [&](const Size& position, const Lanes& lanes) {
      Point point = start.with_axes({axis}, position);
      if (width > 1) point.lanes_ = lanes;
      visit(point, position);
    });
  };
  if (width == 1) return sweep_part(begin, end);
  start.indices_[axis.index] = begin;
  start.run_along(axis, {width});

  const std::vector<Expr>& exprs = formula_->exprs;
  std::vector<bool> settled(exprs.size());
  std::vector<bool> leads_to_one(exprs.size());
  bool needs_cuts = false;
  for (size_t id = 0; id < exprs.size(); ++id) {
    for (const ExprId operand : operands_of(exprs[id]))
      leads_to_one[id] = leads_to_one[id] || leads_to_one[operand];
    const auto* guard = exprs[id].as<Guard>();
    if (!guard || !start.can_resolve(guard->margin)) continue;
    const std::optional<Size> stride = start.lane_stride(guard->margin);
    settled[id] = stride && stride->is_constant();
    if (!settled[id] || *stride == 0) continue;
    leads_to_one[id] = true;
    needs_cuts = needs_cuts || !start.is_aligned(guard->margin, *stride);
  }
  start.settled_ = std::make_shared<const std::vector<bool>>(std::move(settled));
  if (!needs_cuts) return sweep_part(begin, end);

  const Val limit = builder_->index(end);
  const Variable next = builder_->variable(builder_->index(begin));
  builder_->loop_while([&] { return compare("slt", next.get(), limit); },
                       [&] {
                         const Val position = next.get();
                         const Size first = builder_->symbol_for(position);
                         const Variable distance = builder_->variable(limit - position);
                         start.with_axes({axis}, first)
                             .find_next_change(roots_of(*formula_), leads_to_one, distance);
                         const Size last = first + builder_->symbol_for(distance.get());
                         sweep_part(first, last);
                         next.set(builder_->index(last));
                       });
}

// A vector that may straddle the border goes lane by lane when it does.
Val Point::guarded(ExprId id, const Guard& guard) const {
  const std::optional<Size> stride = lane_stride(guard.margin);
  if (!stride) return lane_by_lane(id);
  const Size first = resolve(guard.margin);
  const bool is_settled = (settled_ && (*settled_)[id]) || is_aligned(guard.margin, *stride);
  const Size last = is_settled ? first : first + *stride * (lanes_.active - 1);

  const Variable result = result_variable(id);
  const auto take = [&](ExprId side) {
    return [&, side] { result.set(splat(Point(*this).value(side), result.slot.lanes)); };
  };
  builder_->when(builder_->less(-1, min(first, last)), take(guard.inside), [&] {
    if (first == last) return take(guard.outside)();
    builder_->when(builder_->less(max(first, last), 0), take(guard.outside),
                   [&] { result.set(lane_by_lane(id)); });
  });
  return result.get();
}

}  // namespace gw::codegen
