#include "schedule/gpu/layouts.h"

#include <set>

#include "fusion/constant_view.h"
#include "fusion/lane_costs.h"
#include "schedule/gpu/cost.h"

namespace gw::gpu_schedule {
namespace {

// A constant whose rows aren't contiguous, and which could be copied so that they are.
struct Strided {
  Right::Copy copy;
  bool has_contiguous_columns;
};

bool starts_contiguous(const Dims& offsets) {
  return offsets.size() > 1 && offsets[1] == offsets[0] + 1;
}

std::vector<Strided> strided_constants(const Formula& matrix, std::span<const Storage> storages) {
  std::vector<Strided> found;
  // A load under a guard or a lookup doesn't cover the matrix.
  std::set<ExprId> pending{matrix.values[0]};
  while (!pending.empty()) {
    const ExprId id = pending.extract(std::prev(pending.end())).value();
    if (const auto* call = matrix.exprs[id].as<Apply>())
      pending.insert(call->operands.begin(), call->operands.end());
    const auto view = matrix.exprs[id].as<Load>() ? view_of(matrix, id, storages) : std::nullopt;
    if (!view || starts_contiguous(view->columns)) continue;
    // Scales are repeated, and would grow. 4-bit codes have a packed form of their own.
    const int64_t columns = std::ssize(view->columns);
    const int64_t count = std::ssize(view->rows) * columns;
    if (columns > 1 && count > 0 && count <= view->tensor.count() &&
        bit_width(view->tensor.dtype()) > 4)
      found.push_back({{id, columns}, starts_contiguous(view->rows)});
  }
  return found;
}

}  // namespace

std::vector<Costed<std::vector<Right>>> layouts_of(const std::vector<const Formula*>& matrices,
                                                   const ScheduleContext& context, bool is_tiled) {
  std::vector<Right> usual;
  std::vector<Right> stored;
  std::vector<Right> copied;
  for (const Formula* matrix : matrices) {
    std::vector<Right::Copy> needed;
    std::vector<Right::Copy> possible;
    for (const auto& [copy, has_contiguous_columns] :
         strided_constants(*matrix, context.storages)) {
      possible.push_back(copy);
      if (!is_tiled || !has_contiguous_columns) needed.push_back(copy);
    }
    const bool is_better_down =
        is_tiled && reads_better_along(*matrix, row_coordinate, column_coordinate);
    usual.push_back({needed, is_better_down && needed.empty()});
    stored.push_back({{}, is_better_down});
    copied.push_back({possible, is_better_down && possible.empty()});
  }
  std::vector<Costed<std::vector<Right>>> layouts{{usual, 1}};
  if (stored != usual) layouts.push_back({stored, other_layout_cost});
  if (copied != usual) layouts.push_back({copied, other_layout_cost});
  return layouts;
}

}  // namespace gw::gpu_schedule
