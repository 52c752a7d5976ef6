#include "fusion/formula.h"

#include <algorithm>

#include "base/overloaded.h"

namespace gw {
namespace {

// What scattered reads and writes cost beside contiguous ones, with lanes along an axis.
int access_cost(const Formula& formula, const Axis& axis) {
  const auto cost = [&](const Size& offset) {
    const std::optional<Size> stride = stride_along(offset, axis.index);
    return stride == Size(0) || stride == Size(1) ? 0 : 2;
  };
  // Lanes along a very short axis are mostly idle.
  int total = axis.extent == 1                                          ? 1000
              : axis.extent.is_constant() && axis.extent.constant() < 4 ? 3
                                                                        : 0;
  for (const Expr& expr : formula.exprs) {
    if (const auto* load = expr.as<Load>()) total += cost(load->offset);
  }
  for (const Store& store : formula.stores) total += store.per_row ? 0 : cost(store.offset);
  return total;
}

}  // namespace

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

std::vector<bool> varying_along(const Formula& formula, const std::string& index) {
  std::vector<bool> varying;
  for (const Expr& expr : formula.exprs) {
    const bool itself =
        std::visit(Overloaded{[&](const Load& load) { return mentions(load.offset, index); },
                              [&](const IndexValue& value) { return mentions(value.value, index); },
                              [&](const Guard& guard) { return mentions(guard.margin, index); },
                              [](const auto& /*other*/) { return false; }},
                   expr.form);
    varying.push_back(itself || std::ranges::any_of(operands_of(expr), [&](ExprId operand) -> bool {
                        return varying[operand];
                      }));
  }
  return varying;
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

bool reads_better_along(const Formula& formula, int first, int second) {
  return access_cost(formula, formula.lane_axis(first)) <
         access_cost(formula, formula.lane_axis(second));
}

}  // namespace gw
