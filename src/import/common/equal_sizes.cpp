#include "import/common/equal_sizes.h"

#include <algorithm>
#include <set>

namespace gw {

EqualSizes::EqualSizes(const OpenInputs& inputs) : inputs_(inputs) {
  for (const std::string& symbol : inputs.symbols) order_.emplace(symbol, order_.size());
}

bool EqualSizes::learn(const Graph& graph) {
  const size_t known = facts_.size();
  // Needs go first, so that nothing is assumed that is certain anyway.
  for (const bool by_name : {false, true}) {
    Substitution current(replacements_);
    Substitution as_named(inputs_.namesakes);
    for (const Requirement& requirement : graph.requirements()) {
      if (requirement.kind == Requirement::Kind::AtMost) continue;
      if (!by_name && requirement.kind != Requirement::Kind::Equal) continue;
      const size_t before = facts_.size();
      const Size lhs = current(requirement.lhs);
      const Size rhs = current(requirement.rhs);
      if (!by_name) {
        learn_need(lhs - rhs, requirement.context);
      } else if (lhs != rhs && as_named(lhs) == as_named(rhs)) {
        learn_names(lhs, rhs, requirement.context);
      }
      if (facts_.size() > before) current = Substitution(replacements_);
    }
  }
  return facts_.size() > known;
}

const std::string* EqualSizes::input_symbol(const Size::Term& term) const {
  const std::string& name = term.factors[0]->name;
  return term.factors.size() == 1 && order_.contains(name) ? &name : nullptr;
}

// `difference` must be 0.
void EqualSizes::learn_need(const Size& difference, const std::string& context) {
  const std::span<const Size::Term> terms = difference.terms();
  const std::string* first = terms.empty() ? nullptr : input_symbol(terms.front());
  const std::string* last = terms.empty() ? nullptr : input_symbol(terms.back());
  if (!first || !last) return;
  if (terms.size() == 1) {
    const std::optional<Size> value = exact_div(-Size(difference.offset()), terms[0].coefficient);
    if (value && value->constant() >= 0) replace(*first, *value, {.context = context});
  } else if (difference == terms[0].coefficient * (Size::symbol(*first) - Size::symbol(*last))) {
    if (order_.at(*last) < order_.at(*first)) std::swap(first, last);
    replace(*last, Size::symbol(*first), {.context = context});
  }
}

// The two are equal if all symbols of one name are. Only those that must be are made one.
void EqualSizes::learn_names(const Size& lhs, const Size& rhs, const std::string& context) {
  std::set<std::string> symbols;
  collect_symbols(lhs, symbols);
  collect_symbols(rhs, symbols);
  std::map<std::string, Size> merged;
  for (const std::string& symbol : symbols) {
    if (inputs_.namesakes.contains(symbol)) merged[symbol] = inputs_.namesakes.at(symbol);
  }
  std::map<std::string, std::vector<std::string>> groups;
  for (const auto& [symbol, namesake] : std::map(merged)) {
    // A name that stands for nothing else keeps the symbol apart from its namesakes.
    merged[symbol] = Size::symbol("\x1e" + symbol);
    if (substitute(lhs, merged) == substitute(rhs, merged)) continue;
    merged[symbol] = namesake;
    groups[*namesake.as_symbol()].push_back(symbol);
  }
  for (auto& [name, group] : groups) {
    std::ranges::sort(group, {}, [&](const std::string& symbol) { return order_.at(symbol); });
    const std::string assumed = fmt::format("the sizes named '{}' are equal where they meet", name);
    for (size_t i = 1; i < group.size(); ++i) {
      replace(
          group[i], Size::symbol(group[0]),
          {.context = fmt::format("{}: it was assumed that {}, but they differ", context, assumed),
           .assumption = "names"});
      if (std::ranges::count(assumed_, assumed) == 0) assumed_.push_back(assumed);
    }
  }
}

void EqualSizes::replace(const std::string& symbol, const Size& size, Requirement reason) {
  reason.kind = Requirement::Kind::Equal;
  reason.lhs = Size::symbol(symbol);
  reason.rhs = size;
  for (auto& [name, replacement] : replacements_) {
    if (replacement == reason.lhs) replacement = size;
  }
  replacements_[symbol] = size;
  facts_.push_back(std::move(reason));
}

}  // namespace gw
