#include "fusion/domain.h"

#include <algorithm>
#include <numeric>

#include "base/error.h"

namespace gw {
namespace {

bool is_index_division(const Size::Atom& atom) {
  return atom.kind == Size::Atom::Kind::FloorDiv && mentions_index(atom.lhs);
}

// The fewest steps of `stride` that make a multiple of `divisor`.
std::optional<Size> period(const Size& stride, const Size& divisor) {
  if (stride.is_constant() && divisor.is_constant()) {
    return divisor.constant() / std::gcd(stride.constant(), divisor.constant());
  }
  return exact_div(divisor, provably_nonnegative(stride) ? stride : -stride);
}

}  // namespace

Size dot(const Index& index, const Shape& strides) {
  Size sum;
  for (size_t axis = 0; axis < index.size(); ++axis) sum += index[axis] * strides[axis];
  return sum;
}

bool divides_index(const Size& size) {
  bool found = false;
  for_each_atom(size, [&](const Size::Atom& atom) { found = found || is_index_division(atom); });
  return found;
}

Domain::Domain(const Shape& shape) {
  for (const Size& size : shape) {
    axes_.push_back(size == 1 ? Coordinate{} : Coordinate{{add_index(size), size}});
  }
}

Index Domain::index() const {
  Index index;
  for (const Coordinate& digits : axes_) {
    Size position;
    for (const Axis& axis : digits) position = position * axis.extent + Size::symbol(axis.index);
    index.push_back(position);
  }
  return index;
}

Coordinate Domain::coordinate(const Axes& axes) const {
  Coordinate joined;
  for (const int axis : axes) joined.insert(joined.end(), axes_[axis].begin(), axes_[axis].end());
  if (joined.empty()) joined.push_back({fmt::format("{}unit", index_prefix), 1});
  return joined;
}

std::string Domain::add_index(const Size& extent) {
  std::string name = fmt::format("{}{:03}", index_prefix, extents_.size());
  extents_[name] = extent;
  return name;
}

Index Domain::reshape(const Index& index, const Shape& from, const Shape& to) const {
  Index result(to.size());
  if (product(from) == 0 || product(to) == 0) return result;
  // Last axes that hold equally many elements on both sides go apart. Under a pad, an index has no
  // bounds by which a division could drop them.
  for (size_t kept = from.size(); kept-- > 1;) {
    const Size count = product(std::span(from).subspan(kept));
    for (size_t given = to.size(); count != 1 && given-- > 1;) {
      if (product(std::span(to).subspan(given)) != count) continue;
      result = reshape({index.begin(), index.begin() + kept}, {from.begin(), from.begin() + kept},
                       {to.begin(), to.begin() + given});
      const Index last = reshape({index.begin() + kept, index.end()},
                                 {from.begin() + kept, from.end()}, {to.begin() + given, to.end()});
      result.insert(result.end(), last.begin(), last.end());
      return result;
    }
  }
  const auto outermost = static_cast<size_t>(
      std::ranges::find_if(to, [](const Size& size) { return size != 1; }) - to.begin());
  Size rest = dot(index, row_major_strides(from));
  for (size_t axis = to.size(); axis-- > outermost;) {
    const Size outer = axis == outermost ? Size(0) : quotient(rest, to[axis]);
    result[axis] = rest - outer * to[axis];
    rest = outer;
  }
  return result;
}

std::optional<Domain::Interval> Domain::bounds(const Size::Factor& factor) const {
  const Size itself = Size::from_terms({{1, {factor}}});
  if (!mentions_index(itself)) return Interval{itself, itself};
  if (factor->kind == Size::Atom::Kind::Symbol) return Interval{0, extents_.at(factor->name) - 1};
  const std::optional<Interval> dividend = bounds(factor->lhs);
  if (!is_index_division(*factor) || !dividend) return std::nullopt;
  return Interval{floor_div(dividend->low, factor->rhs), floor_div(dividend->high, factor->rhs)};
}

std::optional<Domain::Interval> Domain::bounds(const Size& size) const {
  Interval total{size.offset(), size.offset()};
  for (const Size::Term& term : size.terms()) {
    Interval range{term.coefficient, term.coefficient};
    const bool needs_signs = term.factors.size() > 1 && mentions_index(Size::from_terms({term}));
    for (const Size::Factor& factor : term.factors) {
      const std::optional<Interval> part = bounds(factor);
      if (!part || (needs_signs && !provably_nonnegative(part->low))) return std::nullopt;
      range = {range.low * part->low, range.high * part->high};
    }
    if (term.coefficient < 0) std::swap(range.low, range.high);
    total = {total.low + range.low, total.high + range.high};
  }
  return total;
}

bool Domain::always_nonnegative(const Size& size) const {
  const std::optional<Interval> range = bounds(size);
  return range && provably_nonnegative(range->low);
}

bool Domain::always_below(const Size& size, const Size& limit) const {
  // A limit is the size of an axis that is being indexed, so it is at least 1.
  return size == 0 || (always_nonnegative(size) && always_nonnegative(limit - 1 - size));
}

Size Domain::quotient(const Size& dividend, const Size& divisor) const {
  const auto [whole, rest] = divide(dividend, divisor);
  for (const int shift : {0, 1}) {
    if (always_below(rest + shift * divisor, divisor)) return whole - shift;
  }
  // floordiv(g * a + b, g * c) is floordiv(a, c) when b < g, which keeps fast axes out of it.
  for (const Size::Term& term : rest.terms()) {
    const int64_t common =
        divisor.is_constant() ? std::gcd(term.coefficient, divisor.constant()) : 1;
    if (common == 1) continue;
    const auto [coarse, fine] = divide(rest, common);
    if (always_below(fine, common)) return whole + quotient(coarse, divisor.constant() / common);
  }
  return whole + floor_div(rest, divisor);
}

bool Domain::split_for_division(const Size& dividend, const Size& divisor) {
  for (Coordinate& digits : axes_) {
    for (auto axis = digits.begin(); axis != digits.end(); ++axis) {
      const std::optional<Size> stride = stride_along(dividend, axis->index);
      if (!stride || *stride == 0) continue;
      const std::optional<Size> inner = period(*stride, divisor);
      const std::optional<Size> outer = inner ? exact_div(axis->extent, *inner) : std::nullopt;
      if (!outer || *inner == 1 || *outer == 1 || *outer == 0) continue;
      axis->extent = extents_[axis->index] = *outer;
      digits.insert(axis + 1, {add_index(*inner), *inner});
      return true;
    }
  }
  return false;
}

bool Domain::split_to_simplify(const Size& size) {
  bool split = false;
  for_each_atom(size, [&](const Size::Atom& atom) {
    split = split || (is_index_division(atom) && split_for_division(atom.lhs, atom.rhs));
  });
  return split;
}

}  // namespace gw
