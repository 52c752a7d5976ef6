// The canonical form of sizes, and their arithmetic.
#include "base/size.h"

#include <algorithm>
#include <iterator>
#include <numeric>

#include "base/checked.h"
#include "base/error.h"
#include "base/limits.h"

namespace gw {
namespace {

using Kind = Size::Atom::Kind;
using Factors = std::vector<Size::Factor>;

bool factor_before(const Size::Factor& lhs, const Size::Factor& rhs) {
  return compare_forms(*lhs, *rhs) < 0;
}

// Higher degrees first. Multiplication keeps this order, so polynomial division ends.
std::strong_ordering compare_factors(const Factors& lhs, const Factors& rhs) {
  if (lhs.size() != rhs.size()) return rhs.size() <=> lhs.size();
  for (size_t i = 0; i < lhs.size(); ++i) {
    if (auto order = compare_forms(*lhs[i], *rhs[i]); order != 0) return order;
  }
  return std::strong_ordering::equal;
}

int64_t parts_of(std::span<const Size::Term> terms) {
  int64_t parts = 0;
  for (const Size::Term& term : terms) {
    for (const Size::Factor& factor : term.factors) parts += factor->parts;
  }
  return parts;
}

void check_parts(int64_t parts) {
  if (parts > limits::formula_parts)
    fail_unsupported("a size's formula has more than {} parts. Fix the model's sizes",
                     limits::formula_parts);
}

Size make_atom(Size::Atom atom) {
  for (const Size* operand : {&atom.lhs, &atom.rhs}) {
    atom.parts += parts_of(operand->terms());
    for (const Size::Term& term : operand->terms()) {
      for (const Size::Factor& factor : term.factors)
        atom.nesting = std::max(atom.nesting, factor->nesting + 1);
    }
  }
  if (atom.nesting > limits::formula_nesting)
    fail_unsupported("a size's formula nests more than {} deep. Fix the model's sizes",
                     limits::formula_nesting);
  return Size::from_terms({{1, {std::make_shared<const Size::Atom>(std::move(atom))}}});
}

Size make_commutative(Kind kind, const Size& lhs, const Size& rhs) {
  return compare_forms(lhs, rhs) > 0 ? make_atom({kind, {}, lhs, rhs})
                                     : make_atom({kind, {}, rhs, lhs});
}

const Size::Atom* atom_of_kind(const Size& size, Kind kind) {
  const Size::Atom* atom = size.as_atom();
  return atom && atom->kind == kind ? atom : nullptr;
}

// Whether `size` is a tree of broadcasts with `part` in it.
bool broadcast_includes(const Size& size, const Size& part) {
  if (size == part) return true;
  const Size::Atom* atom = atom_of_kind(size, Kind::Broadcast);
  return atom && (broadcast_includes(atom->lhs, part) || broadcast_includes(atom->rhs, part));
}

// Whether `size` is min(other, c) with c > 1, which is 1 only when `other` is.
bool is_clipped(const Size& size, const Size& other) {
  const Size::Atom* atom = atom_of_kind(size, Kind::Min);
  return atom && atom->lhs == other && atom->rhs.is_constant() && atom->rhs.offset() > 1;
}

// The first term of `dividend` that is a multiple of `lead`, divided by it.
std::optional<Size> next_quotient_term(const Size& dividend, const Size::Term& lead) {
  for (const Size::Term& term : dividend.terms()) {
    if (term.coefficient % lead.coefficient != 0) continue;
    if (!std::includes(term.factors.begin(), term.factors.end(), lead.factors.begin(),
                       lead.factors.end(), factor_before)) {
      continue;
    }
    Size::Term quotient{term.coefficient / lead.coefficient, {}};
    std::set_difference(term.factors.begin(), term.factors.end(), lead.factors.begin(),
                        lead.factors.end(), std::back_inserter(quotient.factors), factor_before);
    if (quotient.factors.empty()) return Size(quotient.coefficient);
    return Size::from_terms({std::move(quotient)});
  }
  return std::nullopt;
}

// floor_div for a remainder of polynomial division by a positive constant.
Size floor_div_remainder(const Size& remainder, int64_t divisor) {
  if (remainder.is_constant()) return 0;
  int64_t common = divisor;
  for (const Size::Term& term : remainder.terms()) common = std::gcd(common, term.coefficient);
  if (common > 1) return floor_div(divide(remainder, common).quotient, divisor / common);
  const Size varying = remainder - remainder.offset();
  if (const Size::Atom* inner = atom_of_kind(varying, Kind::FloorDiv);
      inner && inner->rhs.is_constant()) {
    return floor_div(inner->lhs + remainder.offset() * inner->rhs, inner->rhs * divisor);
  }
  return make_atom({Kind::FloorDiv, {}, remainder, divisor});
}

}  // namespace

Size Size::symbol(std::string name) { return make_atom({Kind::Symbol, std::move(name), {}, {}}); }

Size Size::from_terms(std::vector<Term> terms, int64_t offset) {
  std::sort(terms.begin(), terms.end(), [](const Term& lhs, const Term& rhs) {
    return compare_factors(lhs.factors, rhs.factors) < 0;
  });
  std::vector<Term> merged;
  merged.reserve(terms.size());
  for (Term& term : terms) {
    if (!merged.empty() && compare_factors(merged.back().factors, term.factors) == 0) {
      merged.back().coefficient = checked_add(merged.back().coefficient, term.coefficient);
    } else {
      merged.push_back(std::move(term));
    }
    if (merged.back().coefficient == 0) merged.pop_back();
  }
  check_parts(parts_of(merged));
  Size size = offset;
  if (!merged.empty()) size.terms_ = std::make_shared<const std::vector<Term>>(std::move(merged));
  return size;
}

std::span<const Size::Term> Size::terms() const {
  return terms_ ? std::span<const Term>(*terms_) : std::span<const Term>();
}

int64_t Size::constant() const {
  if (terms_) fail_internally("the size {} is not constant", to_string(*this));
  return offset_;
}

const Size::Atom* Size::as_atom() const {
  if (offset_ != 0 || terms().size() != 1) return nullptr;
  const Term& term = terms_->front();
  return term.coefficient == 1 && term.factors.size() == 1 ? term.factors[0].get() : nullptr;
}

const std::string* Size::as_symbol() const {
  const Atom* atom = atom_of_kind(*this, Kind::Symbol);
  return atom ? &atom->name : nullptr;
}

Size& Size::operator+=(const Size& other) {
  const int64_t offset = checked_add(offset_, other.offset_);
  if (terms_ && other.terms_) {
    std::vector<Term> terms = *terms_;
    terms.insert(terms.end(), other.terms_->begin(), other.terms_->end());
    return *this = from_terms(std::move(terms), offset);
  }
  if (other.terms_) terms_ = other.terms_;
  offset_ = offset;
  return *this;
}

Size& Size::operator-=(const Size& other) { return *this += -other; }
Size& Size::operator*=(const Size& other) { return *this = *this * other; }

Size operator+(const Size& lhs, const Size& rhs) {
  Size sum = lhs;
  return sum += rhs;
}

Size operator-(const Size& lhs, const Size& rhs) { return lhs + -rhs; }
Size operator-(const Size& size) { return size * -1; }

Size operator*(const Size& lhs, const Size& rhs) {
  if (lhs == 1) return rhs;
  if (rhs == 1) return lhs;
  check_parts(std::ssize(lhs.terms()) * std::ssize(rhs.terms()));
  std::vector<Size::Term> terms;
  const auto add_scaled = [&](const Size& size, int64_t scale) {
    if (scale == 0) return;
    for (const Size::Term& term : size.terms()) {
      terms.push_back({checked_mul(term.coefficient, scale), term.factors});
    }
  };
  add_scaled(lhs, rhs.offset());
  add_scaled(rhs, lhs.offset());
  for (const Size::Term& left : lhs.terms()) {
    for (const Size::Term& right : rhs.terms()) {
      Size::Term term{checked_mul(left.coefficient, right.coefficient), {}};
      std::merge(left.factors.begin(), left.factors.end(), right.factors.begin(),
                 right.factors.end(), std::back_inserter(term.factors), factor_before);
      terms.push_back(std::move(term));
    }
  }
  return Size::from_terms(std::move(terms), checked_mul(lhs.offset(), rhs.offset()));
}

bool operator==(const Size& lhs, const Size& rhs) { return compare_forms(lhs, rhs) == 0; }

std::strong_ordering compare_forms(const Size::Atom& lhs, const Size::Atom& rhs) {
  if (&lhs == &rhs) return std::strong_ordering::equal;
  if (lhs.kind != rhs.kind) return lhs.kind <=> rhs.kind;
  if (lhs.is_leaf()) return lhs.name <=> rhs.name;
  if (auto order = compare_forms(lhs.lhs, rhs.lhs); order != 0) return order;
  return compare_forms(lhs.rhs, rhs.rhs);
}

std::strong_ordering compare_forms(const Size& lhs, const Size& rhs) {
  const auto left = lhs.terms();
  const auto right = rhs.terms();
  if (left.size() != right.size()) return left.size() <=> right.size();
  for (size_t i = 0; i < left.size() && left.data() != right.data(); ++i) {
    if (auto order = compare_factors(left[i].factors, right[i].factors); order != 0) return order;
    if (auto order = left[i].coefficient <=> right[i].coefficient; order != 0) return order;
  }
  return lhs.offset() <=> rhs.offset();
}

size_t hash_of(const Size& size) {
  auto hash = static_cast<size_t>(size.offset());
  for (const Size::Term& term : size.terms()) {
    hash = hash * 31 + static_cast<size_t>(term.coefficient);
    for (const Size::Factor& factor : term.factors) {
      hash = hash * 31 + std::hash<std::string>()(factor->name) + hash_of(factor->lhs);
    }
  }
  return hash;
}

Division divide(const Size& dividend, const Size& divisor) {
  if (divisor == 0) return {0, dividend};
  if (divisor == -1) return {-dividend, 0};
  const Size::Term lead =
      divisor.is_constant() ? Size::Term{divisor.offset(), {}} : divisor.terms()[0];
  Division division{0, dividend};
  if (divisor.is_constant()) {
    division.quotient = floor_divide(dividend.offset(), divisor.offset());
    division.remainder -= division.quotient * divisor;
  }
  while (const auto step = next_quotient_term(division.remainder, lead)) {
    division.quotient += *step;
    division.remainder -= *step * divisor;
  }
  return division;
}

std::optional<Size> exact_div(const Size& dividend, const Size& divisor) {
  Division division = divide(dividend, divisor);
  if (division.remainder != 0) return std::nullopt;
  return std::move(division.quotient);
}

Size floor_div(const Size& dividend, const Size& divisor) {
  if (divisor == 0) return 0;
  if (divisor.is_constant() && divisor.offset() < 0) return floor_div(-dividend, -divisor);
  const auto [quotient, remainder] = divide(dividend, divisor);
  if (remainder == 0) return quotient;
  if (divisor.is_constant()) return quotient + floor_div_remainder(remainder, divisor.offset());
  return quotient + make_atom({Kind::FloorDiv, {}, remainder, divisor});
}

Size ceil_div(const Size& dividend, const Size& divisor) {
  if (auto exact = exact_div(dividend, divisor)) return *exact;
  if (!divisor.is_constant()) return -floor_div(-dividend, divisor);
  return floor_div(dividend + divisor + (divisor.offset() < 0 ? 1 : -1), divisor);
}

Size floor_mod(const Size& dividend, const Size& divisor) {
  return dividend - floor_div(dividend, divisor) * divisor;
}

Size round_up(const Size& size, const Size& multiple) {
  return ceil_div(size, multiple) * multiple;
}

Size min(const Size& lhs, const Size& rhs) {
  if (lhs.is_constant() && rhs.is_constant()) return std::min(lhs.offset(), rhs.offset());
  if (provably_at_most(lhs, rhs)) return lhs;
  if (provably_at_most(rhs, lhs)) return rhs;
  return make_commutative(Kind::Min, lhs, rhs);
}

Size max(const Size& lhs, const Size& rhs) {
  if (lhs.is_constant() && rhs.is_constant()) return std::max(lhs.offset(), rhs.offset());
  if (provably_at_most(lhs, rhs)) return rhs;
  if (provably_at_most(rhs, lhs)) return lhs;
  // max(max(a, 0) - 2, 0) is max(a - 2, 0), which keeps slices of slices flat.
  const Size::Atom* inner =
      rhs.is_constant() ? atom_of_kind(lhs - lhs.offset(), Kind::Max) : nullptr;
  if (inner && inner->rhs.is_constant() && provably_at_most(inner->rhs + lhs.offset(), rhs))
    return max(inner->lhs + lhs.offset(), rhs);
  return make_commutative(Kind::Max, lhs, rhs);
}

Size broadcast_size(const Size& lhs, const Size& rhs) {
  if (lhs == 1) return rhs;
  if (rhs == 1 || lhs.is_constant()) return lhs;
  if (rhs.is_constant()) return rhs;
  if (broadcast_includes(lhs, rhs) || is_clipped(rhs, lhs)) return lhs;
  if (broadcast_includes(rhs, lhs) || is_clipped(lhs, rhs)) return rhs;
  return make_commutative(Kind::Broadcast, lhs, rhs);
}

Size combine(Kind kind, const Size& lhs, const Size& rhs) {
  switch (kind) {
    case Kind::FloorDiv: return floor_div(lhs, rhs);
    case Kind::Min: return min(lhs, rhs);
    case Kind::Max: return max(lhs, rhs);
    case Kind::Broadcast: return broadcast_size(lhs, rhs);
    case Kind::Symbol:
    case Kind::Derived: break;
  }
  fail_internally("a symbol has no operands");
}

int64_t parts_of(const Size& size) { return parts_of(size.terms()); }

}  // namespace gw
