// The builder's index arithmetic: symbolic sizes as i64 values.
#include <algorithm>
#include <numeric>

#include "base/error.h"
#include "codegen/ir/builder.h"
#include "fusion/formula.h"

namespace gw::codegen {

using Kind = Size::Atom::Kind;

Val Builder::arithmetic(const char* operation, const Val& lhs, const Val& rhs) {
  return define(lhs.dtype, 1,
                fmt::format("arith.{} {}, {} : {}", operation, lhs.name, rhs.name, lhs.type()));
}

Val Builder::atom(const Size::Atom& atom) {
  if (atom.is_leaf()) {
    if (!symbols_.contains(atom.name)) {
      ensure(!is_index_name(atom.name), "an index is used outside its loop");
      symbols_[atom.name] = {
          {this, fmt::format("%size{}", size_arguments_.size()), DType::I64}, 1, 0};
      size_arguments_.push_back(Size::from_terms({{1, {std::make_shared<Size::Atom>(atom)}}}));
    }
    return symbols_.at(atom.name).value;
  }
  const Val lhs = index(atom.lhs);
  if (atom.kind == Kind::FloorDiv) {
    // An empty tensor can make a divisor 0. Unsigned division is cheaper.
    const Val divisor = index(max(atom.rhs, 1));
    return arithmetic(provably_nonnegative(atom.lhs) ? "divui" : "floordivsi", lhs, divisor);
  }
  const Val rhs = index(atom.rhs);
  if (atom.kind != Kind::Broadcast)
    return arithmetic(atom.kind == Kind::Min ? "minsi" : "maxsi", lhs, rhs);
  const Val is_one = equal(atom.lhs, 1).value;
  return define(DType::I64, 1,
                fmt::format("arith.select {}, {}, {} : i64", is_one.name, rhs.name, lhs.name));
}

int Builder::latest_symbol(const Size& size) const {
  int latest = 0;
  for_each_atom(size, [&](const Size::Atom& atom) {
    const auto symbol = symbols_.find(atom.name);
    if (symbol != symbols_.end()) latest = std::max(latest, symbol->second.order);
  });
  return latest;
}

// What changes least often is combined first, so that it can be hoisted out of inner loops.
Val Builder::sum_of_terms(const Size& size) {
  const auto latest = [&](const Size::Term& term) {
    return latest_symbol(Size::from_terms({term}));
  };
  Size::Term term = *std::ranges::max_element(size.terms(), {}, latest);
  const Size rest = size - Size::from_terms({term});
  if (rest != 0) {
    const Val earlier = index(rest);
    return arithmetic("addi", earlier, index(size - rest));
  }
  const auto last = std::ranges::max_element(
      term.factors, {}, [&](const Size::Factor& factor) { return latest({1, {factor}}); });
  const Size factor = Size::from_terms({{1, {*last}}});
  term.factors.erase(last);
  const Val scale = index(term.factors.empty() ? Size(term.coefficient) : Size::from_terms({term}));
  return arithmetic("muli", index(factor), scale);
}

Val Builder::index(const Size& size) {
  if (size.is_constant()) return integer(DType::I64, size.constant());
  for (const auto& scope : scopes_) {
    if (const auto known = scope.find(size); known != scope.end()) return known->second;
  }
  const Val value = size.as_atom() ? atom(*size.as_atom()) : sum_of_terms(size);
  return scopes_.back()[size] = value;
}

Size Builder::let(const Size& size) {
  if (size.is_constant() || size.as_symbol()) return size;
  return symbol_for(index(size), known_divisor(size));
}

Size Builder::symbol_for(const Val& value, int64_t divisor) {
  const int order = static_cast<int>(symbols_.size()) + 1;
  const std::string name = fmt::format("{}v{:05}", index_prefix, order);
  symbols_[name] = {value, divisor, order};
  return Size::symbol(name);
}

Size Builder::argument(int64_t number) {
  size_arguments_.emplace_back(number);
  return symbol_for({this, fmt::format("%size{}", size_arguments_.size() - 1), DType::I64});
}

int64_t Builder::known_divisor(const Size& size) const {
  int64_t common = std::abs(size.offset());
  for (const Size::Term& term : size.terms()) {
    int64_t divisor = term.coefficient;
    for (const Size::Factor& factor : term.factors) {
      if (const auto symbol = symbols_.find(factor->name); symbol != symbols_.end()) {
        divisor *= symbol->second.divisor;
      } else if (factor->kind == Kind::Min || factor->kind == Kind::Max) {
        divisor *= std::gcd(known_divisor(factor->lhs), known_divisor(factor->rhs));
      }
    }
    common = std::gcd(common, divisor);
  }
  return common;
}

bool Builder::is_multiple(const Size& size, const Size& of) const {
  if (of.is_constant() && of != 0) return known_divisor(size) % of.constant() == 0;
  return exact_div(size, of).has_value();
}

Condition Builder::less(const Size& lhs, const Size& rhs) {
  if (provably_at_most(lhs + 1, rhs)) return {true, {}};
  if (provably_at_most(rhs, lhs)) return {false, {}};
  const Val left = index(lhs);
  return {{},
          define(DType::Bool, 1,
                 fmt::format("arith.cmpi slt, {}, {} : i64", left.name, index(rhs).name))};
}

Condition Builder::equal(const Size& lhs, const Size& rhs) {
  if ((lhs - rhs).is_constant()) return {lhs == rhs, {}};
  const Val left = index(lhs);
  return {{},
          define(DType::Bool, 1,
                 fmt::format("arith.cmpi eq, {}, {} : i64", left.name, index(rhs).name))};
}

}  // namespace gw::codegen
