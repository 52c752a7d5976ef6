#include "fusion/weight_form.h"

#include <algorithm>

namespace gw {
namespace {

// Each matrix of a stack is padded to whole panels, which would swell narrower ones.
constexpr int64_t least_stacked_columns = 16;

// The expressions that a form reads, and the lookups on the way to them.
struct Parts {
  ExprId codes = 0;
  std::optional<ExprId> zero;
  std::optional<ExprId> scale;
  std::vector<const Lookup*> lookups;
};

// The passes have brought every spelling to one form, so it only has to be read, from its root.
Parts parts_of(const Formula& matrix) {
  Parts parts;
  const auto under_lookups = [&](ExprId id) {
    for (; const auto* lookup = matrix.exprs[id].as<Lookup>(); id = lookup->body)
      parts.lookups.push_back(lookup);
    return id;
  };
  const auto stored = [&](ExprId id) {
    return under_lookups(under_cast(matrix, under_lookups(id), DType::F32));
  };
  ExprId id = under_lookups(matrix.values[0]);
  for (const auto& [fn, part] :
       {std::pair(Fn::Mul, &parts.scale), std::pair(Fn::Sub, &parts.zero)}) {
    const auto* step = matrix.exprs[id].as<Apply>();
    if (!step || step->fn != fn || matrix.exprs[id].dtype != DType::F32) continue;
    *part = stored(step->operands[1]);
    id = under_lookups(step->operands[0]);
  }
  parts.codes = stored(id);
  return parts;
}

std::optional<WeightForm> viewed(const Parts& parts, const Formula& matrix,
                                 std::span<const Storage> storages) {
  auto codes = view_of(matrix, parts.codes, storages);
  if (!codes) return std::nullopt;
  WeightForm form{.codes = std::move(*codes)};
  for (const auto& [id, view] :
       {std::pair(parts.scale, &form.scale), std::pair(parts.zero, &form.zero)}) {
    if (!id) continue;
    *view = view_of(matrix, *id, storages);
    if (!*view || (*view)->period() % WeightForm::least_block_rows != 0) return std::nullopt;
  }
  return form;
}

// Whether the lookups all take one index, which is the same throughout the matrix.
bool pick_one_matrix(const std::vector<const Lookup*>& lookups, const Formula& matrix) {
  const Lookup& first = *lookups[0];
  for (const int coordinate : {row_coordinate, column_coordinate}) {
    for (const Axis& axis : matrix.coordinates[coordinate]) {
      if (varying_along(matrix, axis.index)[first.index]) return false;
    }
  }
  return std::ranges::all_of(lookups, [&](const Lookup* other) {
    return other->index == first.index && other->extent == first.extent;
  });
}

std::optional<WeightForm> stacked(const Parts& parts, const Formula& matrix,
                                  std::span<const Storage> storages) {
  Formula side_by_side = matrix;
  Coordinate picking = matrix.coordinates[batch_coordinate];
  std::optional<ExprId> gathered_index;
  if (!parts.lookups.empty()) {
    if (!pick_one_matrix(parts.lookups, matrix)) return std::nullopt;
    const Lookup& first = *parts.lookups[0];
    picking = {{first.symbol, first.extent}};
    gathered_index = first.index;
    std::map<std::string, Size> as_first;
    for (const Lookup* lookup : parts.lookups)
      as_first[lookup->symbol] = Size::symbol(first.symbol);
    for_each_size(side_by_side, [&](Size& size) { size = substitute(size, as_first); });
  }
  const Size count = extent_of(picking);
  const Size columns = matrix.extent(column_coordinate);
  const Size elements = count * matrix.extent(row_coordinate) * columns;
  // A broadcast would be packed once for each copy.
  const Tensor& stored = storages[matrix.exprs[parts.codes].as<Load>()->storage].constant;
  if (!elements.is_constant() || elements == 0 || elements.constant() > stored.count() ||
      count == 1 || columns.constant() < least_stacked_columns)
    return std::nullopt;

  Coordinate& across = side_by_side.coordinates[column_coordinate];
  across.insert(across.begin(), picking.begin(), picking.end());
  std::optional<WeightForm> form = viewed(parts, side_by_side, storages);
  if (form) form->stack = {count.constant(), gathered_index};
  return form;
}

}  // namespace

std::optional<WeightForm> weight_form(const Formula& matrix, std::span<const Storage> storages) {
  const Parts parts = parts_of(matrix);
  const auto* codes = matrix.exprs[parts.codes].as<Load>();
  if (!codes || storages[codes->storage].kind != Storage::Kind::Constant) return std::nullopt;
  std::optional<WeightForm> form;
  if (parts.lookups.empty()) form = viewed(parts, matrix, storages);
  return form ? form : stacked(parts, matrix, storages);
}

}  // namespace gw
