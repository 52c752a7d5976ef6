// Derived sizes: names for formulas, which keep the work on sizes in proportion to a graph.
#include <algorithm>
#include <cmath>
#include <unordered_set>

#include "base/error.h"
#include "base/size.h"

namespace gw {
namespace {

using Kind = Size::Atom::Kind;

// Real models' sizes stay below these, and so keep all that the algebra can prove of them.
constexpr size_t most_terms = 6;
constexpr int64_t most_parts = 24;

constexpr double typical_symbol = 64;

// Without going into derived sizes.
void for_each_leaf(const Size& size, const std::function<void(const Size::Factor&)>& visit) {
  for (const Size::Term& term : size.terms()) {
    for (const Size::Factor& factor : term.factors) {
      if (factor->is_leaf()) visit(factor);
      for_each_leaf(factor->lhs, visit);
      for_each_leaf(factor->rhs, visit);
    }
  }
}

std::vector<Size::Factor> symbols_behind(const Size& formula) {
  std::vector<Size::Factor> symbols;
  for_each_leaf(formula, [&](const Size::Factor& leaf) {
    if (!leaf->derivation) return symbols.push_back(leaf);
    std::ranges::copy(leaf->derivation->symbols, std::back_inserter(symbols));
  });
  std::ranges::sort(symbols, {}, &Size::Atom::name);
  symbols.erase(std::ranges::unique(symbols, {}, &Size::Atom::name).begin(), symbols.end());
  return symbols;
}

// Two formulas are spelt alike only if they are equal.
void spell(const Size& size, std::string& text) {
  text += fmt::format("({}", size.offset());
  for (const Size::Term& term : size.terms()) {
    text += fmt::format("+{}", term.coefficient);
    for (const Size::Factor& factor : term.factors) {
      text += fmt::format("*{} {}:{}", static_cast<int>(factor->kind), factor->name.size(),
                          factor->name);
      spell(factor->lhs, text);
      spell(factor->rhs, text);
    }
  }
  text += ')';
}

// The control character keeps these names apart from a model's own.
std::string name_for(const Size& formula) {
  std::string text;
  spell(formula, text);
  const std::hash<std::string> hash;
  const size_t forwards = hash(text);
  std::ranges::reverse(text);
  return fmt::format("\x1e{:016x}{:016x}", forwards, hash(text));
}

double typical_value(const Size::Atom& atom) {
  if (atom.is_leaf()) return atom.derivation ? atom.derivation->typical : typical_symbol;
  const double lhs = typical_value(atom.lhs);
  const double rhs = typical_value(atom.rhs);
  switch (atom.kind) {
    case Kind::FloorDiv: return rhs == 0 ? 0 : std::floor(lhs / rhs);
    case Kind::Min: return std::min(lhs, rhs);
    case Kind::Max: return std::max(lhs, rhs);
    default: return lhs == 1 ? rhs : lhs;
  }
}

}  // namespace

// Freeing a long chain by recursion would overflow the stack, so the outermost call frees it all.
Derivation::~Derivation() {
  thread_local std::vector<Size>* orphans = nullptr;
  if (orphans) {
    orphans->push_back(std::move(formula));
    return;
  }
  std::vector<Size> pending;
  orphans = &pending;
  formula = 0;
  while (!pending.empty()) {
    const Size next = std::move(pending.back());
    pending.pop_back();
  }
  orphans = nullptr;
}

Size derived(const Size& formula) {
  if (formula.is_constant() || (formula.as_atom() && formula.as_atom()->is_leaf())) return formula;
  auto derivation = std::make_shared<Derivation>();
  derivation->formula = formula;
  derivation->symbols = symbols_behind(formula);
  derivation->typical = std::clamp(typical_value(formula), 0.0, 0x1p48);
  Size::Atom atom{.kind = Kind::Derived, .name = name_for(formula), .derivation = derivation};
  return Size::from_terms({{1, {std::make_shared<const Size::Atom>(std::move(atom))}}});
}

Size kept_small(const Size& formula) {
  const bool is_small = formula.terms().size() <= most_terms && parts_of(formula) <= most_parts;
  return is_small ? formula : derived(formula);
}

std::vector<Size::Factor> derived_in(std::span<const Size> sizes,
                                     const std::function<bool(const std::string&)>& is_settled) {
  struct Visit {
    Size::Factor atom;
    bool is_leaving;
  };
  std::vector<Visit> pending;
  const auto push = [&](const Size::Factor& leaf) {
    if (leaf->derivation && !(is_settled && is_settled(leaf->name)))
      pending.push_back({leaf, false});
  };
  for (const Size& size : sizes) for_each_leaf(size, push);

  std::vector<Size::Factor> order;
  std::unordered_set<std::string_view> entered;
  while (!pending.empty()) {
    const Visit visit = std::move(pending.back());
    pending.pop_back();
    if (visit.is_leaving) {
      order.push_back(visit.atom);
    } else if (entered.insert(visit.atom->name).second) {
      pending.push_back({visit.atom, true});
      for_each_leaf(visit.atom->derivation->formula, push);
    }
  }
  return order;
}

double typical_value(const Size& size) {
  auto total = static_cast<double>(size.offset());
  for (const Size::Term& term : size.terms()) {
    auto value = static_cast<double>(term.coefficient);
    for (const Size::Factor& factor : term.factors) value *= typical_value(*factor);
    total += value;
  }
  return total;
}

}  // namespace gw
