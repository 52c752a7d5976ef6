// Guards, which pads and concats become. Where it takes little code, each side of a guard gets a
// loop of its own. Otherwise one loop is cut wherever a guard changes, so that each is one branch
// for a whole vector.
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

Point::Reach Point::reach(const std::vector<ExprId>& roots) const {
  Reach found;
  std::set<ExprId> seen;
  for (std::vector<ExprId> pending = roots; !pending.empty();) {
    const ExprId id = pending.back();
    pending.pop_back();
    if (!seen.insert(id).second) continue;
    const Expr& expr = formula_->exprs[id];
    if (const auto side = sides_.find(id); side != sides_.end()) {
      pending.push_back(side->second);
    } else if (expr.as<Guard>()) {
      found.guards.push_back(id);
    } else {
      found.others.push_back(id);
      std::ranges::copy(operands_of(expr), std::back_inserter(pending));
    }
  }
  return found;
}

// How many expressions the loops hold, if each side of each guard gets its own. Nothing unless the
// guards form one tree. Each loop repeats the expressions `around` the roots.
std::optional<int64_t> Point::size_with_separate_sides(const std::vector<ExprId>& roots,
                                                       int64_t around) const {
  const Reach found = reach(roots);
  around += std::ssize(found.others);
  if (found.guards.empty()) return around;
  const Guard& guard = *formula_->exprs[found.guards[0]].as<Guard>();
  if (found.guards.size() > 1 || !can_resolve(guard.margin)) return std::nullopt;
  const std::optional<Size> stride = lane_stride(guard.margin);
  if (stride != Size(0) && stride != Size(1) && stride != Size(-1)) return std::nullopt;
  const std::optional<int64_t> inside = size_with_separate_sides({guard.inside}, around);
  const std::optional<int64_t> outside =
      inside ? size_with_separate_sides({guard.outside}, around) : std::nullopt;
  return outside ? std::optional(*inside + *outside) : std::nullopt;
}

void Point::sweep_between_guards(const Stretch& stretch) const {
  const std::optional<int64_t> size = size_with_separate_sides(roots_of(*formula_), 0);
  size && *size <= 2 * std::ssize(formula_->exprs) ? sweep_each_side(stretch)
                                                   : sweep_with_cuts(stretch);
}

void Point::sweep_each_side(const Stretch& stretch) const {
  const std::vector<ExprId> guards = reach(roots_of(*formula_)).guards;
  if (guards.empty()) return sweep_vectors(stretch);
  const Guard& guard = *formula_->exprs[guards[0]].as<Guard>();
  const auto take = [&](ExprId side, const Size& begin, const Size& end) {
    if (begin == end) return;
    Point point = *this;
    point.sides_[guards[0]] = side;
    point.sweep_each_side({stretch.axis, begin, end, stretch.visit});
  };
  const Size at_zero = with_axes({stretch.axis}, 0).resolve(guard.margin);
  const Size stride = lane_stride(guard.margin).value();
  if (stride == 0) {
    return builder_->when(
        builder_->less(-1, at_zero), [&] { take(guard.inside, stretch.begin, stretch.end); },
        [&] { take(guard.outside, stretch.begin, stretch.end); });
  }
  const Size border =
      builder_->let(min(max(stride == 1 ? -at_zero : at_zero + 1, stretch.begin), stretch.end));
  take(stride == 1 ? guard.outside : guard.inside, stretch.begin, border);
  take(stride == 1 ? guard.inside : guard.outside, border, stretch.end);
}

// Whether a guard is that of a pad, around what masked loads can read.
bool Point::can_mask(ExprId id) const {
  const std::vector<bool> needed = needed_by(*formula_, {id});
  // An index that is set later is the same in all lanes, unless it is a lookup's.
  const bool has_lookups =
      std::ranges::any_of(formula_->exprs, [](const Expr& expr) { return expr.as<Lookup>(); });
  for (size_t inner = 0; inner < needed.size(); ++inner) {
    const Expr& expr = formula_->exprs[inner];
    if (!needed[inner] || expr.as<Apply>() || expr.as<Literal>()) continue;
    const Size* size = size_of(expr);
    const std::optional<Size> stride =
        size && (can_resolve(*size) || !has_lookups) ? lane_stride(*size) : std::nullopt;
    const auto* guard = expr.as<Guard>();
    const bool suits = guard ? formula_->exprs[guard->outside].as<Literal>() &&
                                   (stride == Size(0) || stride == Size(1) || stride == Size(-1))
                             : expr.as<Load>() && stride == Size(1) && byte_width(expr.dtype) >= 4;
    if (!suits) return false;
  }
  return true;
}

void Point::sweep_with_cuts(const Stretch& stretch) const {
  const auto& [axis, begin, end, visit] = stretch;
  Point start = *this;
  const std::vector<Expr>& exprs = formula_->exprs;
  std::vector<bool> settled(exprs.size());
  std::vector<bool> leads_to_one(exprs.size());
  bool needs_cuts = false;
  // Cuts would leave a short run in scraps.
  constexpr int most_masked_vectors = 4;
  bool prefers_masks = !provably_at_most(most_masked_vectors * lanes_.width + 1, axis.extent);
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
    prefers_masks = prefers_masks && can_mask(id);
  }
  start.masks_guards_ = needs_cuts && prefers_masks;
  start.settled_ = std::make_shared<const std::vector<bool>>(std::move(settled));
  if (!needs_cuts || prefers_masks) return start.sweep_vectors(stretch);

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
                         start.sweep_vectors({axis, first, last, visit});
                         next.set(builder_->index(last));
                       });
}

Val Point::masked(const Guard& guard, int64_t stride) {
  const Size first = min(max(resolve(guard.margin), -lanes_.width), lanes_.width);
  const Val passes =
      compare(stride > 0 ? "sge" : "sle", cast(builder_->lane_numbers(lanes_.width), DType::I32),
              cast(builder_->index(-stride * first), DType::I32));
  Point inside = *this;
  inside.mask_ = mask_ ? apply(Fn::And, {*mask_, passes}) : passes;
  const Val element = inside.value(guard.inside);
  return select(passes, element, value(guard.outside));
}

// A vector that straddles the border is masked, or else goes lane by lane.
Val Point::guarded(ExprId id, const Guard& guard) {
  if (const auto side = sides_.find(id); side != sides_.end()) return value(side->second);
  const std::optional<Size> stride = lane_stride(guard.margin);
  if (!stride) return lane_by_lane(id);
  if (masks_guards_ && *stride != 0 && (*settled_)[id]) return masked(guard, stride->constant());
  const Size first = resolve(guard.margin);
  const bool is_settled = (settled_ && (*settled_)[id]) || is_aligned(guard.margin, *stride);
  const Size last = is_settled ? first : first + *stride * (lanes_.active - 1);

  const Variable result = result_variable(id);
  const auto take = [&](ExprId side) {
    return [&, side] { result.set(splat(Point(*this).value(side), result.slot.lanes)); };
  };
  builder_->when(builder_->less(-1, min(first, last)), take(guard.inside), [&] {
    if (first == last) return take(guard.outside)();
    builder_->when(builder_->less(max(first, last), 0), take(guard.outside), [&] {
      const bool masks = !builder_->abilities.is_gpu && can_mask(id);
      result.set(masks ? Point(*this).masked(guard, stride->constant()) : lane_by_lane(id));
    });
  });
  return result.get();
}

}  // namespace gw::codegen
