#include "codegen/cpu/packing.h"

#include <fmt/format.h>

#include <algorithm>
#include <cstring>

#include "base/checked.h"
#include "codegen/arithmetic.h"

namespace gw::codegen {
namespace {

void pack_along_rows(const Point& matrix, const Range& rows, const Range& columns,
                     const Pointer& to, const Size& pitch, int width) {
  matrix.sweep(row_coordinate, rows.first, rows.end(), 1, [&](Point& line, const Size& row) {
    const Pointer start = settle(to + ((row - rows.first) * pitch - columns.first));
    line.sweep(column_coordinate, columns.first, columns.end(), width,
               [&](Point& point, const Size& column) {
                 store(point.value(), start + column, point.lanes());
               });
  });
}

// Reads squares down their columns and turns them in registers. Both counts are multiples of
// `width`.
void pack_transposing(const Point& matrix, const Range& rows, const Range& columns,
                      const Pointer& to, const Size& pitch, int width) {
  Builder& builder = matrix.builder();
  builder.loop(0, columns.count, width, [&](const Size& column) {
    builder.loop(0, rows.count, width, [&](const Size& row) {
      std::vector<Val> square(width);
      for (int i = 0; i < width; ++i) {
        Point point = matrix.at(column_coordinate, columns.first + column + i)
                          .at(row_coordinate, rows.first + row, {width});
        square[i] = splat(point.value(), width);
      }
      transpose_lanes(square);
      for (int i = 0; i < width; ++i) store(square[i], to + ((row + i) * pitch + column), {width});
    });
  });
}

// A constant matrix, as the offset of each row and of each column.
struct ConstantView {
  Tensor tensor;
  std::string key;
  std::vector<int64_t> rows;
  std::vector<int64_t> columns;
};

std::optional<ConstantView> view_of(const Formula& matrix, std::span<const Storage> storages) {
  const Load* load = matrix.plain_load();
  if (!load || storages[load->storage].kind != Storage::Kind::Constant) return std::nullopt;
  ConstantView view{
      storages[load->storage].constant,
      fmt::format("{}+{}", identity_of(storages[load->storage].constant), load->offset.offset()),
      {load->offset.offset()},
      {0}};
  Size rest = load->offset;
  for (const int coordinate : {row_coordinate, column_coordinate}) {
    std::vector<int64_t>& offsets = coordinate == row_coordinate ? view.rows : view.columns;
    for (const Axis& axis : matrix.coordinates[coordinate]) {
      const std::optional<Size> stride = stride_along(load->offset, axis.index);
      if (!stride || !stride->is_constant() || !axis.extent.is_constant()) return std::nullopt;
      rest -= *stride * Size::symbol(axis.index);
      view.key += fmt::format(" {}:{}*{}", coordinate, axis.extent.constant(), stride->constant());
      std::vector<int64_t> finer;
      for (const int64_t offset : offsets) {
        for (int64_t i = 0; i < axis.extent.constant(); ++i)
          finer.push_back(offset + i * stride->constant());
      }
      offsets = std::move(finer);
    }
  }
  if (!rest.is_constant()) return std::nullopt;
  return view;
}

template <typename Bits>
void write_panels(const std::vector<ConstantView>& views, int64_t groups, int64_t panel_width,
                  std::byte* bytes) {
  auto* to = reinterpret_cast<Bits*>(bytes);
  const int64_t group_width = std::ssize(views[0].columns) / groups;
  for (int64_t group = 0; group < groups; ++group) {
    for (int64_t first = 0; first < group_width; first += panel_width) {
      const int64_t count = std::min(panel_width, group_width - first);
      for (const ConstantView& view : views) {
        const int64_t* columns = &view.columns[group * group_width + first];
        for (const int64_t row : view.rows) {
          for (int64_t i = 0; i < count; ++i) {
            std::memcpy(to + i, view.tensor.data() + (row + columns[i]) * sizeof(Bits),
                        sizeof(Bits));
          }
          to += panel_width;
        }
      }
    }
  }
}

}  // namespace

void pack_block(const Point& matrix, const Range& rows, const Range& columns, const Pointer& to,
                const Size& pitch, int width) {
  const Formula& formula = matrix.formula();
  if (formula.coordinates[row_coordinate].size() > 1 ||
      !reads_better_along(formula, row_coordinate, column_coordinate)) {
    return pack_along_rows(matrix, rows, columns, to, pitch, width);
  }
  Builder& builder = matrix.builder();
  const auto whole_vectors = [&](const Size& count) {
    return builder.is_multiple(count, width) ? count : builder.let(floor_div(count, width) * width);
  };
  const Range top{rows.first, whole_vectors(rows.count)};
  const Range left{columns.first, whole_vectors(columns.count)};
  pack_transposing(matrix, top, left, to, pitch, width);
  pack_along_rows(matrix, top, {left.end(), columns.count - left.count}, to + left.count, pitch,
                  width);
  pack_along_rows(matrix, {top.end(), rows.count - top.count}, columns, to + top.count * pitch,
                  pitch, width);
}

std::optional<Pointer> pack_constants(Frame& frame, std::span<const Formula> matrices,
                                      int64_t groups, int64_t panel_width) {
  std::vector<ConstantView> views;
  std::string key = fmt::format("{} groups of panels of {}", groups, panel_width);
  for (const Formula& matrix : matrices) {
    std::optional<ConstantView> view = view_of(matrix, frame.storages);
    if (!view) return std::nullopt;
    key += ", " + view->key;
    views.push_back(std::move(*view));
  }
  const DType dtype = views[0].tensor.dtype();
  const int64_t panels = groups * ceil_divide(std::ssize(views[0].columns) / groups, panel_width);
  const size_t bytes =
      panels * views.size() * views[0].rows.size() * panel_width * byte_width(dtype);
  const auto writer = byte_width(dtype) == 1   ? write_panels<uint8_t>
                      : byte_width(dtype) == 2 ? write_panels<uint16_t>
                      : byte_width(dtype) == 4 ? write_panels<uint32_t>
                                               : write_panels<uint64_t>;
  const auto write = [=, views = std::move(views)](std::span<std::byte> to) {
    writer(views, groups, panel_width, to.data());
  };
  return frame.weight({key, bytes, write}, dtype);
}

const Load* contiguous_load(const Formula& formula) {
  const Load* load = formula.plain_load();
  const Coordinate& last = formula.coordinates.back();
  if (!load || last.size() > 1 || value_type(formula) != formula.exprs[formula.values[0]].dtype)
    return nullptr;
  return last[0].extent == 1 || stride_along(load->offset, last[0].index) == Size(1) ? load
                                                                                     : nullptr;
}

}  // namespace gw::codegen
