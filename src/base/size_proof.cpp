// Proves that a size is never negative, by replacing its atoms with their bounds.
#include <algorithm>

#include "base/size.h"

namespace gw {
namespace {

using Kind = Size::Atom::Kind;

// Each replacement doubles the work. Real models need two or three.
constexpr int most_replacements = 5;
// In terms looked at. What it doesn't settle is checked at run time.
constexpr int64_t budget = 300;

bool is_small(int64_t number) { return number > -(int64_t{1} << 31) && number < int64_t{1} << 31; }

bool is_replaceable(const Size::Term& term) {
  return term.factors.size() == 1 && term.factors[0]->kind != Kind::Symbol;
}

class Proof {
 public:
  bool prove(const Size& size, int replacements) {
    if (size.is_constant()) return size.offset() >= 0;
    left_ -= std::ssize(size.terms());
    if (left_ < 0) return false;
    const auto term_is_nonnegative = [&](const Size::Term& term) {
      return term.coefficient > 0 && std::ranges::all_of(term.factors, [&](const auto& factor) {
               return atom_is_nonnegative(*factor, replacements);
             });
    };
    if (size.offset() >= 0 && std::ranges::all_of(size.terms(), term_is_nonnegative)) return true;
    // Scaling large numbers could overflow.
    if (replacements == 0 || !is_small(size.offset())) return false;
    if (!std::ranges::all_of(size.terms(), is_small, &Size::Term::coefficient)) return false;
    return std::ranges::any_of(size.terms(), [&](const Size::Term& term) {
      if (left_ < 0 || !is_replaceable(term)) return false;
      const Size::Atom& atom = *term.factors[0];
      return is_small(atom.lhs.offset()) && is_small(atom.rhs.offset()) &&
             prove_with_bounds(size - Size::from_terms({term}), term.coefficient, atom,
                               replacements - 1);
    });
  }

 private:
  bool atom_is_nonnegative(const Size::Atom& atom, int replacements) {
    if (atom.is_leaf()) return true;
    if (atom.kind == Kind::Max)
      return prove(atom.rhs, replacements) || prove(atom.lhs, replacements);
    return prove(atom.rhs, replacements) && prove(atom.lhs, replacements);
  }

  // Proves `rest + coefficient * atom >= 0` from what bounds the atom.
  bool prove_with_bounds(const Size& rest, int64_t coefficient, const Size::Atom& atom,
                         int replacements) {
    const auto holds_for = [&](const Size& bound) {
      return prove(rest + coefficient * bound, replacements);
    };
    if (atom.derivation) {
      const Size& formula = atom.derivation->formula;
      return is_small(formula.offset()) && holds_for(formula);
    }
    if (atom.kind == Kind::FloorDiv) {
      if (!atom.rhs.is_constant()) return false;
      const Size scaled_bound = coefficient < 0 ? atom.lhs : atom.lhs - (atom.rhs - 1);
      return prove(rest * atom.rhs + coefficient * scaled_bound, replacements);
    }
    const bool either_bounds_it = atom.kind == (coefficient < 0 ? Kind::Min : Kind::Max);
    return either_bounds_it ? holds_for(atom.lhs) || holds_for(atom.rhs)
                            : holds_for(atom.lhs) && holds_for(atom.rhs);
  }

  int64_t left_ = budget;
};

}  // namespace

bool provably_nonnegative(const Size& size) {
  if (size.is_constant()) return size.offset() >= 0;
  // Most claims are false, and one example shows that sooner than a search does.
  if (typical_value(size) < 0) return false;
  const auto compound = std::ranges::count_if(size.terms(), is_replaceable);
  return Proof().prove(size, compound <= 2 ? most_replacements : 1);
}

}  // namespace gw
