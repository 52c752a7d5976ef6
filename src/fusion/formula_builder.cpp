#include "fusion/formula_builder.h"

#include <algorithm>

#include "base/error.h"
#include "base/overloaded.h"
#include "fusion/cost.h"
#include "graph/builder.h"

namespace gw {
namespace {

// The step through an axis that is broadcast if its size is 1, which may be known only at run time.
Size broadcast_step(const Size& from, const Size& to) {
  return from == to ? Size(1) : max(min(from - 1, 1), 0);
}

// Joins neighbouring axes that every offset treats as one, which makes the vector loops long.
void coalesce(Formula& formula) {
  for (Coordinate& axes : formula.coordinates) {
    for (size_t inner = axes.size() - 1; inner > 0; --inner) {
      const Axis outer = axes[inner - 1];
      const std::map<std::string, Size> dropped{{outer.index, 0}};
      std::map<std::string, Size> joined = dropped;
      joined[axes[inner].index] =
          Size::symbol(outer.index) * axes[inner].extent + Size::symbol(axes[inner].index);
      bool same = true;
      for_each_size(formula, [&](Size& size) { same = same && substitute(size, joined) == size; });
      if (!same) continue;
      for_each_size(formula, [&](Size& size) { size = substitute(size, dropped); });
      axes[inner].extent *= outer.extent;
      axes.erase(axes.begin() + static_cast<ptrdiff_t>(inner) - 1);
    }
  }
}

bool divides_in_each_lane(Formula& formula) {
  const std::string& lane = formula.coordinates.back().back().index;
  bool found = false;
  for_each_size(formula, [&](Size& size) { found = found || !stride_along(size, lane); });
  return found;
}

}  // namespace

ExprId FormulaBuilder::read(Value value, const Index& index) {
  for (const auto& [known_index, expr] : known_[value]) {
    if (known_index == index) return expr;
  }
  const std::optional<Placement>& location = locations_[value.id()];
  const ExprId expr = location ? load(value, *location, index) : compute(value, index);
  known_[value].emplace_back(index, expr);
  return expr;
}

ExprId FormulaBuilder::load(Value value, const Placement& placement, const Index& index) {
  footprint.loaded.insert(value);
  return formula.add(
      {value.dtype(), Load{placement.storage, placement.offset + dot(index, placement.strides)}});
}

ExprId FormulaBuilder::compute(Value value, const Index& index) {
  const DType dtype = value.dtype();
  if (const auto* constant = value.as<Constant>()) {
    return formula.add({dtype, Literal{constant->tensor.reshaped({})}});
  }
  footprint.computed.insert(value);
  const auto view = [&](const auto& source_index) {
    Index source(value.rank());
    for (int axis = 0; axis < value.rank(); ++axis) source[axis] = source_index(axis);
    return read(value.operand(0), source);
  };
  const Overloaded cases{
      [&](const Iota&) { return formula.add({dtype, IndexValue{index[0]}}); },
      [&](const SizeOf& size) { return formula.add({dtype, IndexValue{size.size}}); },
      [&](const Pointwise& pointwise) {
        Apply apply{pointwise.fn, {}};
        for (const Value operand : value.operands()) apply.operands.push_back(read(operand, index));
        return formula.add({dtype, std::move(apply)});
      },
      [&](const Reshape&) {
        const Value source = value.operand(0);
        const Index reshaped = domain.reshape(index, value.shape(), source.shape());
        if (!locations_[source.id()] && std::ranges::any_of(reshaped, divides_index)) {
          footprint.irregular.insert(source);
        }
        return read(source, reshaped);
      },
      [&](const Transpose& transpose) {
        const Axes position = inverse(transpose.perm);
        return view([&](int axis) { return index[position[axis]]; });
      },
      [&](const Broadcast&) {
        return view([&](int axis) {
          return index[axis] * broadcast_step(value.operand(0).size(axis), value.size(axis));
        });
      },
      [&](const Slice& slice) {
        return view([&](int axis) { return slice.starts[axis] + index[axis] * slice.steps[axis]; });
      },
      [&](const Pad&) { return pad(value, index); },
      [&](const Concat&) {
        return concat(value, index, operand_starts(value), 0, value.operands().size());
      },
      [&](const Gather&) { return gather(value, index); },
      [&](const auto&) -> ExprId {
        fail_internally("a {} is needed outside its own kernel", op_name(value.op()));
      }};
  return std::visit(cases, value.op());
}

ExprId FormulaBuilder::guard(DType dtype, const Size& margin, const std::function<ExprId()>& inside,
                             const std::function<ExprId()>& outside) {
  if (domain.always_nonnegative(margin)) return inside();
  if (domain.always_nonnegative(-margin - 1)) return outside();
  const ExprId first = inside();
  return formula.add({dtype, Guard{margin, first, outside()}});
}

ExprId FormulaBuilder::pad(Value value, const Index& index) {
  const Pad& amounts = *value.as<Pad>();
  const Value source = value.operand(0);
  Index shifted = index;
  std::vector<Size> margins;
  for (int axis = 0; axis < value.rank(); ++axis) {
    shifted[axis] -= amounts.before[axis];
    if (amounts.before[axis] != 0) margins.push_back(shifted[axis]);
    if (amounts.after[axis] != 0) margins.push_back(source.size(axis) - 1 - shifted[axis]);
  }
  const std::function<ExprId(size_t)> guarded = [&](size_t next) {
    if (next == margins.size()) return read(source, shifted);
    return guard(
        value.dtype(), margins[next], [&] { return guarded(next + 1); },
        [&] { return read(value.operand(1), {}); });
  };
  return guarded(0);
}

// A binary search among the operands [first, last), each of which lies at its start.
ExprId FormulaBuilder::concat(Value value, const Index& index, std::span<const Size> starts,
                              size_t first, size_t last) {
  const int axis = value.as<Concat>()->axis;
  if (last - first == 1) {
    Index within = index;
    within[axis] -= starts[first];
    return read(value.operand(first), within);
  }
  const size_t middle = (first + last) / 2;
  return guard(
      value.dtype(), index[axis] - starts[middle],
      [&] { return concat(value, index, starts, middle, last); },
      [&] { return concat(value, index, starts, first, middle); });
}

ExprId FormulaBuilder::gather(Value value, const Index& index) {
  const Value data = value.operand(0);
  const int axis = value.as<Gather>()->axis;
  const auto first = index.begin() + axis;
  const auto last = first + value.operand(1).rank();

  std::vector<Lookup> lookups;
  Index source(index.begin(), first);
  for (size_t i = 1; i < value.operands().size(); ++i) {
    const Size& extent = data.size(static_cast<int>(source.size()));
    const ExprId position = read(value.operand(i), Index(first, last));
    lookups.push_back({position, extent, domain.add_index(extent), 0});
    source.push_back(Size::symbol(lookups.back().symbol));
  }
  source.insert(source.end(), last, index.end());

  const std::set<Value> irregular = footprint.irregular;
  ExprId result = read(data, source);
  if (picks_few(value)) footprint.irregular = irregular;
  for (Lookup& lookup : lookups) {
    lookup.body = result;
    result = formula.add({value.dtype(), std::move(lookup)});
  }
  return result;
}

Formula build_formula(const Shape& shape, const std::vector<Axes>& roles,
                      const Locations& locations, Footprint& footprint,
                      const std::function<void(FormulaBuilder&, const Index&)>& body) {
  Domain domain(shape);
  while (true) {
    FormulaBuilder builder(domain, locations);
    body(builder, domain.index());
    Formula& formula = builder.formula;
    bool split = false;
    for_each_size(formula, [&](Size& size) { split = split || domain.split_to_simplify(size); });
    if (split) continue;

    for (const Axes& axes : roles) formula.coordinates.push_back(domain.coordinate(axes));
    coalesce(formula);
    footprint.computed.merge(builder.footprint.computed);
    footprint.loaded.merge(builder.footprint.loaded);
    if (divides_in_each_lane(formula)) footprint.irregular.merge(builder.footprint.irregular);
    return std::move(formula);
  }
}

}  // namespace gw
