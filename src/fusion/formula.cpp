#include "fusion/formula.h"

#include <algorithm>

#include "base/overloaded.h"

namespace gw {
bool mentions_index(const Size& size) {
  bool found = false;
  for_each_atom(size, [&](const Size::Atom& atom) { found = found || is_index_name(atom.name); });
  return found;
}

Size extent_of(const Coordinate& coordinate) {
  Size extent = 1;
  for (const Axis& axis : coordinate) extent *= axis.extent;
  return extent;
}

void move_to_end(Coordinate& coordinate, int axis) {
  std::rotate(coordinate.begin() + axis, coordinate.begin() + axis + 1, coordinate.end());
}

std::vector<ExprId> operands_of(const Expr& expr) {
  if (const auto* apply = expr.as<Apply>()) return apply->operands;
  if (const auto* guard = expr.as<Guard>()) return {guard->inside, guard->outside};
  if (const auto* lookup = expr.as<Lookup>()) return {lookup->index, lookup->body};
  return {};
}

ExprId Formula::add(Expr expr) {
  exprs.push_back(std::move(expr));
  return static_cast<ExprId>(exprs.size()) - 1;
}

void for_each_size(Formula& formula, const std::function<void(Size&)>& visit) {
  for (Expr& expr : formula.exprs) {
    std::visit(Overloaded{[&](Load& load) { visit(load.offset); },
                          [&](IndexValue& index) { visit(index.value); },
                          [&](Guard& guard) { visit(guard.margin); }, [](auto& /*other*/) {}},
               expr.form);
  }
  for (Store& store : formula.stores) visit(store.offset);
}

std::optional<Size> stride_along(const Size& size, const std::string& index) {
  const auto [stride, rest] = divide(size, Size::symbol(index));
  if (mentions(stride, index) || mentions(rest, index)) return std::nullopt;
  return stride;
}

const Size* size_of(const Expr& expr) {
  return std::visit(Overloaded{[](const Load& load) { return &load.offset; },
                               [](const IndexValue& index) { return &index.value; },
                               [](const Guard& guard) { return &guard.margin; },
                               [](const auto& /*other*/) -> const Size* { return nullptr; }},
                    expr.form);
}

std::vector<bool> varying_along(const Formula& formula, const std::string& index,
                                const Lookup* held) {
  // A lookup's index comes before all that uses its symbol.
  std::map<std::string_view, ExprId> looked_up;
  for (const Expr& expr : formula.exprs) {
    const auto* lookup = expr.as<Lookup>();
    if (lookup && lookup != held) looked_up[lookup->symbol] = lookup->index;
  }
  std::vector<bool> varying;
  for (const Expr& expr : formula.exprs) {
    bool varies = std::ranges::any_of(operands_of(expr),
                                      [&](ExprId operand) -> bool { return varying[operand]; });
    if (const Size* size = size_of(expr)) {
      for_each_atom(*size, [&](const Size::Atom& atom) {
        const auto source = looked_up.find(atom.name);
        varies =
            varies || atom.name == index || (source != looked_up.end() && varying[source->second]);
      });
    }
    varying.push_back(varies);
  }
  return varying;
}

std::vector<ExprId> roots_of(const Formula& formula) {
  std::vector<ExprId> roots = formula.values;
  for (const Store& store : formula.stores) roots.push_back(store.value);
  return roots;
}

std::vector<bool> needed_by(const Formula& formula, const std::vector<ExprId>& roots) {
  std::vector<bool> needed(formula.exprs.size());
  for (const ExprId root : roots) needed[root] = true;
  for (size_t id = needed.size(); id-- > 0;) {
    if (!needed[id]) continue;
    for (const ExprId operand : operands_of(formula.exprs[id])) needed[operand] = true;
  }
  return needed;
}

}  // namespace gw
