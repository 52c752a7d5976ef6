#include "codegen/cpu/packing.h"

#include <bit>

#include "codegen/common/sliding.h"
#include "codegen/ir/loops.h"
#include "codegen/maths/arithmetic.h"
#include "fusion/lane_costs.h"

namespace gw::codegen {
namespace {

void pack_along_rows(const Point& matrix, const Range& rows, const Range& columns,
                     const Pointer& to, const Size& pitch, int width) {
  matrix.sweep(row_coordinate, rows.first, rows.end(), 1, [&](Point& line, const Size& row) {
    const Pointer start = settle(to + ((row - rows.first) * pitch - columns.first));
    line.sweep(column_coordinate, columns.first, columns.end(), width,
               [&](Point& point, const Size& column) {
                 store(cast(point.value(), to.dtype), start + column, point.lanes());
               });
  });
}

// Reads squares down their columns and transposes them in registers. Both counts are at least
// `width`, and the last squares overlap those before them.
void pack_transposing(const Point& matrix, const Range& rows, const Range& columns,
                      const Pointer& to, const Size& pitch, int width) {
  Builder& builder = matrix.builder();
  const auto for_each_side = [&](const Size& count, const auto& visit) {
    builder.loop(0, count, width, [&](const Size& first) {
      visit(builder.is_multiple(count, width) ? first : builder.let(min(first, count - width)));
    });
  };
  for_each_side(columns.count, [&](const Size& column) {
    for_each_side(rows.count, [&](const Size& row) {
      const auto place = [&](const Size& i) { return to + ((row + i) * pitch + column); };
      const auto evaluate = [&](const Size& i) {
        Point point = matrix.at(column_coordinate, columns.first + column + i)
                          .at(row_coordinate, rows.first + row, {width});
        return splat(cast(point.value(), to.dtype), width);
      };
      // A longer formula is emitted once, and its values wait in the square's own place.
      const bool is_short = matrix.formula().exprs.size() <= 3;
      if (!is_short)
        builder.loop(0, width, [&](const Size& i) { store(evaluate(i), place(i), {width}); });
      std::vector<Val> square(width);
      for (int i = 0; i < width; ++i) square[i] = is_short ? evaluate(i) : load(place(i), {width});
      transpose_lanes(square);
      for (int i = 0; i < width; ++i) store(square[i], place(i), {width});
    });
  });
}

// The rows lie within one run of their last axis.
void pack_down_columns(const Point& matrix, const Range& rows, const Range& columns,
                       const Pointer& to, const Size& pitch, int width) {
  Builder& builder = matrix.builder();
  if (rows.count.is_constant())
    width =
        std::min<int>(width, std::bit_floor<uint64_t>(std::max<int64_t>(rows.count.constant(), 4)));
  builder.when(
      builder.both(builder.less(width - 1, rows.count), builder.less(width - 1, columns.count)),
      [&] { pack_transposing(matrix, rows, columns, to, pitch, width); },
      [&] { pack_along_rows(matrix, rows, columns, to, pitch, width); });
}

}  // namespace

Size odd_pitch(const Target& target, DType dtype, const Size& count) {
  const int line = target.cache_line_bytes / byte_width(dtype);
  return round_up(count + line, 2 * line) - line;
}

void pack_block(const Point& matrix, const Range& rows, const Range& columns, const Pointer& to,
                const Size& pitch, int width) {
  const Formula& formula = matrix.formula();
  if (!reads_better_along(formula, row_coordinate, column_coordinate))
    return pack_along_rows(matrix, rows, columns, to, pitch, width);
  if (formula.coordinates[row_coordinate].size() == 1)
    return pack_down_columns(matrix, rows, columns, to, pitch, width);
  const Size& period = formula.lane_axis(row_coordinate).extent;
  Builder& builder = matrix.builder();
  // A few columns at a time are a few streams, which the hardware can prefetch.
  builder.loop(0, columns.count, width, [&](const Size& next) {
    const Size column = builder.let(max(min(next, columns.count - width), 0));
    const Range some{columns.first + column, builder.let(min(columns.count, width))};
    for_each_run(builder, rows.first, rows.end(), period,
                 [&](const Size& run, const Size& first, const Size& last) {
                   const Range part{run * period + first, last - first};
                   pack_down_columns(matrix, part, some,
                                     to + ((part.first - rows.first) * pitch + column), pitch,
                                     width);
                 });
  });
}

void pack_words(const Point& matrix, const Range& rows, const Range& columns, int unit,
                const Pointer& to, const Size& pitch, int width) {
  Builder& builder = matrix.builder();
  const Size depth = matrix.formula().extent(row_coordinate);
  const DType word = unit == 4 ? DType::U32 : DType::U16;
  const Pointer words = retyped(to, word);
  builder.loop(0, floor_div(rows.count, unit), [&](const Size& number) {
    const Size first = builder.let(rows.first + number * unit);
    const auto pack = [&](Point& point, const Size& column) {
      Val bits = builder.integer(word, 0);
      for (int i = 0; i < unit; ++i) {
        const bool is_inside = i == 0 || builder.is_multiple(depth, unit);
        const Size row = is_inside ? first + i : builder.let(min(first + i, depth - 1));
        Val byte = cast(cast(point.at(row_coordinate, row).value(), DType::U8), word);
        if (!is_inside) {
          byte = select(compare("slt", builder.index(first + i), builder.index(depth)), byte,
                        builder.integer(word, 0));
        }
        bits = bits + elementwise("arith.shli", {byte, builder.integer(word, int64_t{8} * i)});
      }
      store(bits, words + (number * pitch + column - columns.first), point.lanes());
    };
    matrix.sweep(column_coordinate, columns.first, columns.end(), width, pack);
  });
}

void copy_line(Frame& frame, const SlidingInput& input, const Size& line, const Pointer& to) {
  const Pointer start = settle(to);
  if (const Coordinate& axes = input.source.coordinates[element_coordinate]; axes.size() == 2) {
    Formula pixels = input.source;
    pixels.coordinates = {input.source.coordinates[line_coordinate], {axes[0]}, {axes[1]}};
    // Only lines that may be short are read across their planes, so the squares are small.
    constexpr int side = 4;
    if (provably_at_most(side, axes[1].extent) &&
        reads_better_along(pixels, row_coordinate, column_coordinate)) {
      return pack_block(frame.point(pixels).at(batch_coordinate, frame.builder.let(line)),
                        {0, axes[0].extent}, {0, axes[1].extent}, start, axes[1].extent, side);
    }
  }
  const int lanes = input.source.plain_load() ? frame.target.vector_bytes / byte_width(to.dtype)
                                              : frame.target.lanes(value_type(input.source));
  frame.point(input.source)
      .at(line_coordinate, frame.builder.let(line))
      .sweep(element_coordinate, 0, input.source.extent(element_coordinate), lanes,
             [&](Point& point, const Size& element) {
               store(cast(point.value(), to.dtype), start + element, point.lanes());
             });
}

}  // namespace gw::codegen
