// Walks over sizes and shapes: evaluation and printing.
#include <fmt/format.h>

#include <algorithm>
#include <cctype>

#include "base/assumptions.h"
#include "base/checked.h"
#include "base/error.h"
#include "base/fingerprint.h"
#include "base/size.h"

namespace gw {
namespace {

using Kind = Size::Atom::Kind;

// Beyond these, a product of sizes goes on from a derived size.
constexpr size_t most_product_terms = 16;
constexpr int64_t most_product_parts = 200;
// A derived size shows its formula, and those in it show theirs, only this deep.
constexpr int deepest_shown = 2;

int64_t evaluate_atom(const Size::Factor& atom, const Bindings& bindings) {
  if (!atom->is_leaf()) {
    return combine(atom->kind, evaluate(atom->lhs, bindings), evaluate(atom->rhs, bindings))
        .offset();
  }
  if (const auto found = bindings.find(atom->name); found != bindings.end()) return found->second;
  if (!atom->derivation) fail("the size '{}' has no value", atom->name);
  Bindings completed = bindings;
  bind_derived({&atom->derivation->formula, 1}, completed);
  return evaluate(atom->derivation->formula, completed);
}

Size multiply_sizes(const Size& lhs, const Size& rhs) {
  const Size result = lhs * rhs;
  const bool is_small =
      result.terms().size() <= most_product_terms && parts_of(result) <= most_product_parts;
  return is_small ? result : derived(result);
}

std::string symbol_text(const std::string& name) {
  const auto is_word = [](unsigned char letter) { return std::isalnum(letter) || letter == '_'; };
  if (!name.empty() && std::ranges::all_of(name, is_word) && !std::isdigit(name[0])) return name;
  std::string quoted = "\"";
  for (const char letter : name) {
    if (letter == '"' || letter == '\\') quoted += '\\';
    quoted += letter;
  }
  return quoted + '"';
}

std::string size_text(const Size& size, int depth);

std::string atom_text(const Size::Atom& atom, int depth) {
  if (atom.kind == Kind::Symbol) return symbol_text(atom.name);
  if (atom.derivation) {
    return fmt::format("derived({})", depth < deepest_shown
                                          ? size_text(atom.derivation->formula, depth + 1)
                                          : "...");
  }
  const char* function = atom.kind == Kind::FloorDiv ? "floordiv"
                         : atom.kind == Kind::Min    ? "min"
                         : atom.kind == Kind::Max    ? "max"
                                                     : "broadcast";
  return fmt::format("{}({}, {})", function, size_text(atom.lhs, depth),
                     size_text(atom.rhs, depth));
}

void append_term(std::string& text, int64_t coefficient, std::vector<std::string> factors) {
  if (!text.empty()) text += coefficient < 0 ? " - " : " + ";
  if (text.empty() && coefficient < 0) text += '-';
  const auto bits = static_cast<uint64_t>(coefficient);
  const uint64_t magnitude = coefficient < 0 ? 0 - bits : bits;
  if (magnitude != 1 || factors.empty()) factors.insert(factors.begin(), fmt::to_string(magnitude));
  text += fmt::to_string(fmt::join(factors, "*"));
}

std::string size_text(const Size& size, int depth) {
  std::string text;
  for (const Size::Term& term : size.terms()) {
    std::vector<std::string> factors;
    factors.reserve(term.factors.size());
    for (const Size::Factor& factor : term.factors) factors.push_back(atom_text(*factor, depth));
    append_term(text, term.coefficient, std::move(factors));
  }
  if (size.offset() != 0 || text.empty()) append_term(text, size.offset(), {});
  return text;
}

}  // namespace

bool is_known(const Size& size, const Bindings& bindings) {
  std::set<std::string> symbols;
  collect_symbols(size, symbols);
  return std::ranges::all_of(symbols,
                             [&](const std::string& name) { return bindings.contains(name); });
}

int64_t evaluate(const Size& size, const Bindings& bindings) {
  int64_t sum = size.offset();
  for (const Size::Term& term : size.terms()) {
    int64_t value = term.coefficient;
    for (const Size::Factor& factor : term.factors) {
      value = checked_mul(value, evaluate_atom(factor, bindings));
    }
    sum = checked_add(sum, value);
  }
  return sum;
}

void bind_derived(std::span<const Size> sizes, Bindings& bindings) {
  const auto is_bound = [&](const std::string& name) { return bindings.contains(name); };
  for (const Size::Factor& atom : derived_in(sizes, is_bound))
    bindings.emplace(atom->name, evaluate(atom->derivation->formula, bindings));
}

void for_each_atom(const Size& size, const std::function<void(const Size::Atom&)>& visit) {
  for (const Size::Term& term : size.terms()) {
    for (const Size::Factor& factor : term.factors) {
      for_each_atom(factor->lhs, visit);
      for_each_atom(factor->rhs, visit);
      if (factor->derivation) {
        for (const Size::Factor& symbol : factor->derivation->symbols) visit(*symbol);
      }
      visit(*factor);
    }
  }
}

void collect_symbols(const Size& size, std::set<std::string>& symbols) {
  for_each_atom(size, [&](const Size::Atom& atom) {
    if (atom.kind == Kind::Symbol) symbols.insert(atom.name);
  });
}

bool mentions(const Size& size, const std::string& symbol) {
  bool found = false;
  for_each_atom(size, [&](const Size::Atom& atom) {
    found = found || (atom.kind == Kind::Symbol && atom.name == symbol);
  });
  return found;
}

std::string to_string(const Size& size) { return size_text(size, 0); }

Size product(std::span<const Size> sizes) {
  Size result = 1;
  for (const Size& size : sizes) result = multiply_sizes(result, size);
  return result;
}

Shape row_major_strides(const Shape& shape) {
  Shape strides(shape.size(), 1);
  for (size_t axis = shape.size(); axis > 1; --axis) {
    strides[axis - 2] = multiply_sizes(strides[axis - 1], shape[axis - 1]);
  }
  return strides;
}

bool is_static(const Shape& shape) { return std::ranges::all_of(shape, &Size::is_constant); }

Shape to_shape(std::span<const int64_t> dims) { return {dims.begin(), dims.end()}; }

std::vector<int64_t> static_dims(const Shape& shape) {
  std::vector<int64_t> dims(shape.size());
  std::ranges::transform(shape, dims.begin(), &Size::constant);
  return dims;
}

std::vector<int64_t> evaluate(const Shape& shape, const Bindings& bindings) {
  std::vector<int64_t> dims(shape.size());
  std::ranges::transform(shape, dims.begin(),
                         [&](const Size& size) { return evaluate(size, bindings); });
  return dims;
}

std::string to_string(const Shape& shape) {
  std::vector<std::string> sizes(shape.size());
  std::ranges::transform(shape, sizes.begin(), [](const Size& size) { return to_string(size); });
  return fmt::format("[{}]", fmt::join(sizes, ", "));
}

void check(const Requirement& requirement, const Bindings& bindings) {
  const int64_t lhs = evaluate(requirement.lhs, bindings);
  const int64_t rhs = evaluate(requirement.rhs, bindings);
  const bool is_bound = requirement.kind == Requirement::Kind::AtMost;
  const bool may_be_one = requirement.kind == Requirement::Kind::BroadcastsTo;
  if (lhs == rhs || (is_bound && lhs < rhs) || (may_be_one && lhs == 1)) return;

  if (!requirement.assumption.empty())
    throw SizeError(requirement.context, {requirement.assumption, lhs});

  const auto describe = [](const Size& size, int64_t value) {
    return size.is_constant() ? to_string(size) : fmt::format("{} = {}", to_string(size), value);
  };
  throw SizeError(
      fmt::format("{}{}the size {} must {} {}", requirement.context,
                  requirement.context.empty() ? "" : ": ", describe(requirement.lhs, lhs),
                  is_bound     ? "be at most"
                  : may_be_one ? "be 1 or equal"
                               : "equal",
                  describe(requirement.rhs, rhs)),
      {.value = fingerprint(requirement)});
}

}  // namespace gw
