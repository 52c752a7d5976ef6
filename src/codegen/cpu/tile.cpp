#include "codegen/cpu/tile.h"

#include <algorithm>
#include <array>

#include "base/checked.h"
#include "codegen/cpu/instructions/product.h"
#include "codegen/cpu/scaled_sums.h"
#include "codegen/cpu/shared_function.h"
#include "codegen/maths/arithmetic.h"

namespace gw::codegen {
namespace {

// Rows that are a constant distance from the first share its register.
std::vector<Pointer> pin_rows(const std::vector<Pointer>& rows, const Size& offset) {
  std::vector<Pointer> pinned;
  for (const Pointer& row : rows) {
    const Size distance = row.offset - rows[0].offset;
    const bool shares = !pinned.empty() && row.base == rows[0].base && distance.is_constant();
    pinned.push_back(shares ? pinned[0] + distance : pin(row + offset));
  }
  return pinned;
}

void for_height_among(const std::set<int>& heights, Builder& builder, const Size& height,
                      const std::function<void(int)>& body) {
  const std::function<void(std::set<int>::const_reverse_iterator)> choose = [&](auto candidate) {
    if (std::next(candidate) == heights.rend()) return body(*candidate);
    builder.when(
        builder.less(*std::next(candidate), height), [&] { body(*candidate); },
        [&] { choose(std::next(candidate)); });
  };
  if (!heights.empty()) choose(heights.rbegin());
}

// Two words of each row times those of each column. Of each two rows' sums, the first's then hold
// both rows for a vector's first two columns, and the second's for its other two.
void add_squares(const Target& target, const Tile& tile, std::span<const Pointer> rows,
                 const Pointer& panel, const Size& word, std::span<const Variable> sums) {
  const auto& instruction = static_cast<const ProductInstruction&>(*tile.instruction);
  const int width = tile.panel_width();
  const Pointer words = retyped(panel, DType::I32) + word * width;
  std::vector<std::array<Val, 2>> columns;
  for (int column = 0; column < tile.vectors * tile.lanes; column += tile.lanes) {
    const Val first = load(words + column, {tile.lanes});
    const Val second = load(words + (width + column), {tile.lanes});
    columns.push_back(
        {pick_lanes(first, second, {0, 4, 1, 5}), pick_lanes(first, second, {2, 6, 3, 7})});
  }
  const auto words_of = [&](size_t row) {
    return load(retyped(rows[std::min(row, rows.size() - 1)], DType::I32) + word, {2});
  };
  for (size_t row = 0; row < rows.size(); row += 2) {
    const Val upper = words_of(row);
    const Val left = join_lanes(upper, words_of(row + 1));
    for (int i = 0; i < 2 * tile.vectors; ++i) {
      const Variable& sum = sums[row * tile.vectors + i];
      sum.set(
          instruction.step(target, left, columns[i % tile.vectors][i / tile.vectors], sum.get()));
    }
  }
}

void squares_to_rows(const Tile& tile, std::span<const Variable> sums) {
  for (size_t i = 0; i < sums.size(); ++i) {
    if (i / tile.vectors % 2 != 0) continue;
    const Val first = sums[i].get();
    const Val second = sums[i + tile.vectors].get();
    sums[i].set(pick_lanes(first, second, {0, 1, 4, 5}));
    sums[i + tile.vectors].set(pick_lanes(first, second, {2, 3, 6, 7}));
  }
}

void emit_tile(const Target& target, const Tile& tile, const TileProduct& product) {
  Builder& builder = *product.panel.builder;
  const TileDepth& depth = product.depth;
  const Lanes lanes{tile.lanes};
  const auto& instruction = static_cast<const ProductInstruction&>(*tile.instruction);
  const int round_words =
      std::max(tile.unrolled_words, product.source ? product.source->rows_together : 1);
  const size_t count = product.lhs.size() * tile.vectors;
  const bool is_square = instruction.facts.is_square;
  const size_t spare_rows = is_square ? product.lhs.size() % 2 : instruction.facts.spare_rows;
  std::vector<Variable> sums(count + spare_rows * tile.vectors);
  const bool has_codes = instruction.facts.codes.has_value();
  for (Variable& sum : sums)
    sum = builder.variable(zeros(builder, has_codes ? DType::I32 : tile.dtype, tile.lanes));
  const auto place = [&](size_t i) {
    return product.sums + (i / tile.vectors * product.sums_pitch + i % tile.vectors * tile.lanes);
  };
  if (has_codes) {
    builder.when(
        product.adds_to_sums, [] {},
        [&] {
          for (size_t i = 0; i < count; ++i) store(builder.real(tile.dtype, 0), place(i), lanes);
        });
  }

  const auto add_segment = [&](const Size& segment) {
    const Size offset = builder.let(depth.segment_offset(depth.segments.first + segment));
    const std::vector<Pointer> rows = pin_rows(product.lhs, offset);
    const Size panel_rows = depth.length + (has_codes ? tile.unit() : 0);
    const Pointer panel = pin(product.panel + segment * panel_rows * tile.panel_width());
    std::optional<ScaledSums> scaled;
    if (has_codes)
      scaled.emplace(tile, rows, panel, depth.scales_after ? *depth.scales_after : depth.length)
          .start(sums);
    const auto add_products = [&](const Size& word, const PanelRows& made, int made_row) {
      const Size k = word * tile.unit();
      std::vector<Val> columns(tile.vectors);
      for (int v = 0; v < tile.vectors; ++v) {
        const Pointer place = panel + (k * tile.panel_width() + v * tile.lanes * tile.unit());
        columns[v] = made ? made(made_row, v) : instruction.load_right(place, tile.lanes);
        if (made) store(columns[v], place, lanes);
        if (tile.prefetch_bytes > 0)
          prefetch(as_bytes(place) + tile.prefetch_bytes, Cache::Nearest);
      }
      auto sum = sums.begin();
      const auto add_row = [&](const Val& left) {
        for (const Val& column : columns) {
          sum->set(instruction.step(target, left, column, sum->get()));
          ++sum;
        }
      };
      for (const Pointer& row : rows) add_row(instruction.load_left(row + k, tile.lanes));
      for (const Val& word : instruction.spare_words(builder, tile.lanes)) add_row(word);
    };
    const auto add_words = [&](const Size& first, int count) {
      if (is_square) {
        for (int word = 0; word < count; word += 2)
          add_squares(target, tile, rows, panel, first + word, sums);
        return;
      }
      const PanelRows made =
          product.source ? product.source->rows_from(segment * depth.length + first) : nullptr;
      for (int word = 0; word < count; ++word) add_products(first + word, made, word);
    };
    const Size words = builder.let(floor_div(depth.length, tile.unit()));
    const Size rounds = builder.let(floor_div(words, round_words));
    builder.loop(0, rounds, [&](const Size& round) {
      const int fetches = product.lookahead ? round_words / tile.unrolled_words : 0;
      for (int fetch = 0; fetch < fetches; ++fetch) {
        prefetch(product.lookahead->start +
                 ((segment * rounds + round) * fetches + fetch) * product.lookahead->step);
      }
      add_words(round * round_words, round_words);
    });
    if (round_words == tile.unrolled_words &&
        !builder.is_multiple(depth.length, round_words * tile.unit())) {
      builder.loop(rounds * round_words, words, is_square ? 2 : 1,
                   [&](const Size& word) { add_words(word, 1); });
    }
    if (scaled && is_square) squares_to_rows(tile, sums);
    if (scaled) scaled->add_to(product.sums, product.sums_pitch, sums, product.outliers);
  };
  builder.loop(0, depth.segments.count, [&](const Size& segment) {
    builder.when(
        product.is_needed ? product.is_needed(depth.segments.first + segment) : Condition{true, {}},
        [&] { add_segment(segment); });
  });
  if (has_codes) return;
  if (is_square) squares_to_rows(tile, sums);
  for (size_t i = 0; i < count; ++i) {
    std::vector<Val> spare_sums;
    for (size_t spare = count + i % tile.vectors; spare < sums.size(); spare += tile.vectors)
      spare_sums.push_back(sums[spare].get());
    const Val sum = sums[i].get();
    if (const Val result = instruction.finish(sum, spare_sums); result.name != sum.name)
      sums[i].set(result);
  }
  sums.resize(count);

  builder.when(product.adds_to_sums, [&] {
    for (size_t i = 0; i < sums.size(); ++i) sums[i].set(load(place(i), lanes) + sums[i].get());
  });
  for (size_t i = 0; i < sums.size(); ++i) store(sums[i].get(), place(i), lanes);
}

void call_shared_tile(Frame& frame, const Tile& tile, const TileProduct& product) {
  SharedFunction function(frame);
  const TileDepth& depth = product.depth;
  TileProduct inner{.depth = {{0, 1}}};
  inner.depth.scales_after = depth.scales_after;
  const int round = tile.unrolled_words * tile.unit();
  inner.depth.length =
      function.pass(depth.length, frame.builder.is_multiple(depth.length, round) ? round : 1);
  inner.panel = function.pass(product.panel);
  Size shift;
  if (depth.segments.count == 1) {
    shift = frame.builder.let(depth.segment_offset(depth.segments.first));
  } else {
    inner.depth.segments.count = function.pass(depth.segments.count);
    const Pointer offsets = function.pass(depth.offsets.value() + depth.segments.first);
    inner.depth.segment_offset = [&function, offsets](const Size& segment) {
      return function.builder.symbol_for(load(offsets + segment));
    };
  }
  for (const Pointer& row : product.lhs) inner.lhs.push_back(function.pass(row + shift));
  inner.sums = function.pass(product.sums);
  inner.sums_pitch = function.pass(product.sums_pitch);
  inner.adds_to_sums = function.pass(product.adds_to_sums);
  if (product.outliers) inner.outliers = function.pass(*product.outliers);
  if (product.lookahead) {
    inner.lookahead = {
        function.pass(as_bytes(product.lookahead->start)),
        function.pass(product.lookahead->step * byte_width(product.lookahead->start.dtype))};
  }
  emit_tile(frame.target, tile, inner);
  function.call();
}

}  // namespace

RowTiles::RowTiles(const Tile& tile, const BlockRows& block_rows)
    : tallest_(tile.rows), is_open_(!block_rows.all) {
  if (is_open_) {
    heights_ = {1, (tallest_ + 1) / 2, tallest_};
    first_heights_ = heights_;
    return;
  }
  for (const int64_t rows : *block_rows.all) {
    if (rows == 0) continue;
    const int64_t tiles = ceil_divide(rows, tallest_);
    heights_.insert(static_cast<int>(rows / tiles));
    first_heights_.insert(static_cast<int>(ceil_divide(rows, tiles)));
  }
  heights_.insert(first_heights_.begin(), first_heights_.end());
}

void RowTiles::for_each(Builder& builder, const Size& rows,
                        const std::function<void(const Size&, const Range&)>& body) const {
  const Size tiles = builder.let(count(rows));
  if (is_open_) {
    return builder.loop(0, tiles, [&](const Size& tile) {
      body(tile, {tile * tallest_, builder.let(min(rows - tile * tallest_, tallest_))});
    });
  }
  const Size low =
      heights_.size() == 1 ? Size(*heights_.begin()) : builder.let(floor_div(rows, tiles));
  const Size taller = heights_.size() == 1 ? Size(0) : builder.let(rows - low * tiles);
  builder.loop(0, tiles, [&](const Size& tile) {
    const Size first = builder.let(tile * low + min(tile, taller));
    body(tile, {first, builder.let(low + min(tile + 1, taller) - min(tile, taller))});
  });
}

void RowTiles::with_height(Builder& builder, const Size& height,
                           const std::function<void(int)>& body) const {
  for_height_among(heights_, builder, height, body);
}

void RowTiles::with_first_height(Builder& builder, const Size& height,
                                 const std::function<void(int)>& body) const {
  for_height_among(first_heights_, builder, height, body);
}

void multiply_tile(Frame& frame, const Tile& tile, const TileProduct& product) {
  const bool is_shared =
      std::ssize(product.lhs) <= tile.most_shared_rows && !product.source && !product.is_needed;
  frame.builder.loop(0, tile.strips, [&](const Size& number) {
    const Size column = number * tile.vectors * tile.lanes;
    TileProduct strip = product;
    strip.panel = product.panel + column * tile.unit();
    strip.sums = product.sums + column;
    is_shared ? call_shared_tile(frame, tile, strip) : emit_tile(frame.target, tile, strip);
  });
}

}  // namespace gw::codegen
