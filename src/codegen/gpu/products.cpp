#include "codegen/gpu/products.h"

#include "codegen/gpu/tile.h"
#include "codegen/ir/loops.h"

namespace gw::codegen::gpu {

void finish_element(Workgroup& group, const Formula& epilogue, const Size& batch, const Size& row,
                    const Size& column, std::vector<Val> results) {
  Point point = element_of(group, epilogue, batch, row, column);
  point.anchor_results = std::move(results);
  point.store_all();
}

Size emit_products(Workgroup& group, const LeftOperand& lhs, std::span<const Products> parts,
                   const gpu_schedule::MatMul& schedule) {
  Builder& builder = group.builder;
  const int height = schedule.tile.rows;
  const int width = schedule.tile.columns;
  const auto columns_of = [&](const Products& part) {
    return floor_div(part.epilogue.extent(column_coordinate), lhs.groups);
  };
  Size panels;
  for (const Products& part : parts) panels += ceil_div(columns_of(part), width);
  const Size matrices = lhs.batches * lhs.groups;
  Tile tile(group, schedule.tile);

  const Shape tasks{matrices, ceil_div(lhs.rows, height), panels};
  const std::vector<Size> task = digits_of(builder, group.task(), tasks);
  const Size matrix = matrices == 1 ? Size(0) : task[0];
  const Size batch = lhs.groups == 1 ? matrix : Size(0);
  const Lines rows = lines_from(builder, task[1] * height, height, lhs.rows);
  const Operand left{rows, schedule.left_along_depth, [&](const Size& row, const Size& depth) {
                       return lhs.at(matrix, row, depth);
                     }};

  const auto emit_part = [&](size_t number, const Size& panel) {
    const Products& part = parts[number];
    auto next_right = schedule.rights.begin();
    for (const Products& earlier : parts.first(number)) next_right += std::ssize(earlier.rhs);
    const Lines columns = lines_from(builder, panel * width, width, columns_of(part));
    const Size first_of_group = (matrix - batch) * columns.total;
    std::vector<Operand> rights;
    for (const Formula& formula : part.rhs) {
      const gpu_schedule::Right& reading = *next_right++;
      const RightOperand right(group, formula, reading);
      rights.push_back(
          {columns, reading.along_depth, [&, right](const Size& column, const Size& depth) {
             return right.at(batch, depth, first_of_group + column);
           }});
    }
    const std::vector<Sums> sums = tile.zeros(rights.size());
    tile.multiply(left, rights, lhs.depth, sums);
    tile.for_each_inside(sums, rows, columns,
                         [&](const Size& row, const Size& column, std::vector<Val> results) {
                           finish_element(group, part.epilogue, batch, row, first_of_group + column,
                                          std::move(results));
                         });
  };
  const std::function<void(size_t, const Size&)> choose_part = [&](size_t number,
                                                                   const Size& panel) {
    const auto own = [&] { emit_part(number, builder.let(panel)); };
    if (number + 1 == parts.size()) return own();
    const Size count = ceil_div(columns_of(parts[number]), width);
    builder.when(builder.less(panel, count), own, [&] { choose_part(number + 1, panel - count); });
  };
  choose_part(0, task[2]);
  return product(tasks);
}

Size emit(Workgroup& group, const MatMulStage& stage, const gpu_schedule::MatMul& schedule) {
  const Formula& matrix = stage.lhs;
  const LeftOperand lhs{.batches = matrix.extent(batch_coordinate),
                        .groups = 1,
                        .rows = matrix.extent(row_coordinate),
                        .depth = matrix.extent(column_coordinate),
                        .at = [&](const Size& batch, const Size& row, const Size& depth) {
                          return element_of(group, matrix, batch, row, depth).value();
                        }};
  return emit_products(group, lhs, stage.parts, schedule);
}

}  // namespace gw::codegen::gpu
