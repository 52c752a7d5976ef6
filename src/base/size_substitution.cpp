// Replaces the symbols in sizes.
#include <algorithm>

#include "base/size.h"

namespace gw {

Substitution::Substitution(const std::map<std::string, Size>& replacements)
    : replacement_([&replacements](const std::string& name) -> std::optional<Size> {
        const auto found = replacements.find(name);
        if (found == replacements.end()) return std::nullopt;
        return found->second;
      }) {}

Size Substitution::operator()(const Size& size) { return changed(size).value_or(size); }

std::optional<Size> Substitution::changed(const Size& size) {
  std::vector<Size::Term> kept;
  std::optional<Size> rest;
  for (const Size::Term& term : size.terms()) {
    Size::Term same{term.coefficient, {}};
    std::optional<Size> scale;
    for (const Size::Factor& factor : term.factors) {
      if (const std::optional<Size> replaced = changed(factor)) {
        scale = scale.value_or(1) * *replaced;
      } else {
        same.factors.push_back(factor);
      }
    }
    if (!scale) {
      kept.push_back(std::move(same));
      continue;
    }
    *scale *= same.factors.empty() ? Size(same.coefficient) : Size::from_terms({same});
    rest = rest.value_or(0) + *scale;
  }
  if (!rest) return std::nullopt;
  return Size::from_terms(std::move(kept), size.offset()) + *rest;
}

std::optional<Size> Substitution::changed(const Size::Factor& factor) {
  if (factor->kind == Size::Atom::Kind::Symbol) return replacement_(factor->name);
  if (!factor->derivation) {
    const std::optional<Size> lhs = changed(factor->lhs);
    const std::optional<Size> rhs = changed(factor->rhs);
    if (!lhs && !rhs) return std::nullopt;
    return combine(factor->kind, lhs.value_or(factor->lhs), rhs.value_or(factor->rhs));
  }
  if (const auto known = derived_.find(factor->name); known != derived_.end()) return known->second;
  const auto stays = [&](const Size::Factor& symbol) { return !replacement_(symbol->name); };
  if (std::ranges::all_of(factor->derivation->symbols, stays)) return std::nullopt;

  const Size itself = Size::from_terms({{1, {factor}}});
  const auto is_done = [&](const std::string& name) { return derived_.contains(name); };
  for (const Size::Factor& atom : derived_in({&itself, 1}, is_done)) {
    const std::optional<Size> formula = changed(atom->derivation->formula);
    derived_[atom->name] = formula ? std::optional(kept_small(*formula)) : std::nullopt;
  }
  return derived_.at(factor->name);
}

Size substitute(const Size& size, const Substitution::Replacement& replacement) {
  return Substitution(replacement)(size);
}

Size substitute(const Size& size, const std::map<std::string, Size>& replacements) {
  return Substitution(replacements)(size);
}

}  // namespace gw
