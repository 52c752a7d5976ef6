#include "codegen/common/panels.h"

#include <fmt/format.h>

#include <algorithm>
#include <cstring>

#include "base/checked.h"
#include "codegen/common/subnormals.h"
#include "codegen/ir/loops.h"
#include "codegen/maths/arithmetic.h"

namespace gw::codegen {
namespace {

template <int Bits>
void put(const std::byte* from, int64_t source, std::byte* to, int64_t place) {
  if constexpr (Bits == 4) {
    to[place / 2] |= (from[source] & std::byte{0xF}) << (place % 2 * 4);
  } else {
    std::memcpy(to + place * (Bits / 8), from + source * (Bits / 8), Bits / 8);
  }
}

template <int Bits>
void write_panels(const std::vector<ConstantView>& views, const PanelLayout& layout,
                  std::byte* to) {
  const int64_t unit = layout.unit;
  const int64_t group_width = std::ssize(views[0].columns) / layout.groups;
  Dims places(unit);
  for (int64_t row = 0; row < unit; ++row) places[row] = layout.place_in_unit(row).constant();
  int64_t micropanel = 0;
  for (int64_t group = 0; group < layout.groups; ++group) {
    for (int64_t first = 0; first < group_width; first += layout.width) {
      const int64_t count = std::min(layout.width, group_width - first);
      for (const ConstantView& view : views) {
        const int64_t* columns = &view.columns[group * group_width + first];
        const std::byte* from = view.tensor.data();
        for (int64_t row = 0; row < std::ssize(view.rows); ++row) {
          const int64_t offset = view.rows[row];
          if (offset == ConstantView::zero_row) continue;
          const int64_t place = micropanel + (row - row % unit) * layout.width + places[row % unit];
          for (int64_t i = 0; i < count; ++i)
            put<Bits>(from, offset + columns[i], to, place + i * unit);
        }
        micropanel += layout.rows * layout.width;
      }
    }
  }
}

bool counts_by(std::span<const int64_t> offsets, int64_t step) {
  for (int64_t i = 0; i < std::ssize(offsets); ++i) {
    if (offsets[i] != i * step) return false;
  }
  return true;
}

void add_table(const ConstantView& view, PackedTable table, PackedTables& tables) {
  std::span<const int64_t> rows = view.rows;
  while (!rows.empty() && rows.back() == ConstantView::zero_row) rows = rows.first(rows.size() - 1);
  const int64_t height = std::ssize(rows);
  const int64_t width = std::ssize(view.columns);
  if (table.layout.groups != 1 || height * width != view.tensor.count() || height * width == 0)
    return;
  table.is_transposed = counts_by(rows, 1) && counts_by(view.columns, height);
  table.row_length = table.is_transposed ? height : width;
  if (table.is_transposed || (counts_by(rows, width) && counts_by(view.columns, 1))) {
    tables.try_emplace(identity_of(view.tensor), std::move(table));
  }
}

}  // namespace

PackedWeight pack_panels(std::span<const ConstantView> views, const PanelLayout& layout,
                         PackedTables& tables) {
  std::string key = fmt::format("{} groups of {} by {} in units of {}", layout.groups, layout.rows,
                                layout.width, layout.unit);
  for (const ConstantView& view : views) key += ", " + view.key();
  const int64_t panels =
      layout.groups * ceil_divide(std::ssize(views[0].columns) / layout.groups, layout.width);
  const int bits = layout.element_bits();
  const auto writer = bits == 4    ? write_panels<4>
                      : bits == 8  ? write_panels<8>
                      : bits == 16 ? write_panels<16>
                      : bits == 32 ? write_panels<32>
                                   : write_panels<64>;
  const auto kept = std::make_shared<const std::vector<ConstantView>>(views.begin(), views.end());
  PackedWeight weight{key, panels * views.size() * layout.bytes(layout.rows).constant(),
                      [=](std::span<std::byte> to) { writer(*kept, layout, to.data()); }};
  if (can_be_subnormal_as_f32(layout.dtype)) {
    weight.write_flushed = [write = weight.write, dtype = layout.dtype](std::span<std::byte> to) {
      write(to);
      flush_subnormals(to, dtype);
    };
  }
  for (int64_t matrix = 0; matrix < std::ssize(views); ++matrix) {
    add_table(views[matrix], {weight, layout, matrix}, tables);
  }
  return weight;
}

void add_nibble_table(const Tensor& constant, PackedTables& tables) {
  constexpr size_t spare_bytes = 64;
  const int64_t count = constant.count();
  if (count == 0) return;
  const PanelLayout layout{constant.dtype(), count + count % 2, 1, 2};
  const auto write = [constant](std::span<std::byte> to) {
    for (int64_t i = 0; i < constant.count(); ++i) put<4>(constant.data(), i, to.data(), i);
  };
  const PackedWeight weight{"nibbles of " + identity_of(constant),
                            static_cast<size_t>(layout.rows / 2) + spare_bytes, write};
  tables.try_emplace(identity_of(constant), PackedTable{weight, layout, 0, 1, false});
}

Val read_nibbles(const Pointer& weight, const Size& offset, int lanes) {
  Builder& builder = *weight.builder;
  const std::vector<Size> half = digits_of(builder, offset, {0, 2});
  const Val bytes = load(as_bytes(weight) + half[0], {lanes});
  const Val high = elementwise("arith.shrui", {bytes, builder.integer(DType::U8, 4)});
  const auto starting_at = [&](int first) {
    std::vector<int> picks(lanes);
    for (int lane = 0; lane < lanes; ++lane)
      picks[lane] = (first + lane) / 2 + (first + lane) % 2 * lanes;
    return pick_lanes(bytes, high, picks);
  };
  const Val is_even = compare("eq", builder.index(half[1]), builder.index(0));
  return cast(select(is_even, starting_at(0), starting_at(1)), weight.dtype);
}

Val read_element(const PackedTable& table, const Pointer& weight, const Size& offset) {
  Builder& builder = *weight.builder;
  const PanelLayout& layout = table.layout;
  const std::vector<Size> stored = digits_of(builder, offset, {0, table.row_length});
  const std::vector<Size> row = digits_of(builder, stored[table.is_transposed], {0, layout.unit});
  const std::vector<Size> column =
      digits_of(builder, stored[!table.is_transposed], {0, layout.width});
  const Size place = (column[0] * layout.matrices + table.matrix) * layout.rows * layout.width +
                     (row[0] * layout.width + column[1]) * layout.unit +
                     layout.place_in_unit(row[1]);
  if (layout.element_bits() != 4) return load(weight + place);
  const std::vector<Size> half = digits_of(builder, place, {0, 2});
  const Val pair = load(as_bytes(weight) + half[0]);
  return cast(elementwise("arith.shrui", {pair, cast(builder.index(half[1] * 4), DType::U8)}),
              layout.dtype);
}

}  // namespace gw::codegen
