#include "codegen/cpu/tile.h"

#include <algorithm>

#include "base/checked.h"
#include "codegen/maths/arithmetic.h"

namespace gw::codegen {
namespace {

// Enough independent sums to keep two multiply-add units with a latency of four cycles busy.
constexpr double sums_in_flight = 8;

// The share of the peak that a tile can reach, given two loads and two multiply-adds a cycle.
double efficiency(const Tiling& tiling, const Size& columns) {
  const double sums = tiling.rows * tiling.vectors;
  const double loads = tiling.rows + tiling.vectors;
  const double used =
      columns.is_constant() && columns != 0
          ? static_cast<double>(columns.constant()) /
                static_cast<double>(round_up(columns, tiling.panel_width()).constant())
          : 1;
  // Among equals, a taller tile reads the panel fewer times.
  return used * sums / std::max({sums, loads, sums_in_flight}) *
         (1 - 0.1 / tiling.rows - 0.5 / sums);
}

// The share of the time for which a pair of threads is busy.
double balance(const Size& tasks) {
  if (!tasks.is_constant() || tasks == 0) return 1;
  return static_cast<double>(tasks.constant()) / static_cast<double>(round_up(tasks, 2).constant());
}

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
        builder.equal(height, *candidate), [&] { body(*candidate); },
        [&] { choose(std::next(candidate)); });
  };
  if (!heights.empty()) choose(heights.rbegin());
}

}  // namespace

Tiling choose_tiling(const Target& target, DType dtype, const Size& columns,
                     const std::optional<Size>& blocks, Dot dot, int most_rows) {
  std::vector<Tiling> candidates;
  for (int vectors = 1; vectors <= 5; ++vectors) {
    // Registers hold the sums, a row of the panel, and one element of the left operand.
    const int rows =
        std::min((target.vector_registers - vectors - 1 - spare_registers(dot, vectors)) / vectors,
                 most_rows);
    if (rows > 0) candidates.push_back({&target, dtype, dot, target.lanes(dtype), vectors, rows});
  }
  return std::ranges::max(candidates, {}, [&](const Tiling& tiling) {
    return efficiency(tiling, columns) *
           (blocks ? balance(*blocks * ceil_div(columns, tiling.panel_width())) : 1);
  });
}

RowTiles::RowTiles(const Tiling& tiling, const Size& block_rows, const Size& total_rows)
    : tallest_(tiling.rows) {
  if (!block_rows.is_constant() || !total_rows.is_constant()) {
    for (int height = 1; height <= tallest_; ++height) heights_.insert(height);
    first_heights_ = heights_;
    return;
  }
  for (const Size& rows : {min(block_rows, total_rows), floor_mod(total_rows, block_rows)}) {
    if (rows == 0) continue;
    heights_.insert(static_cast<int>(floor_div(rows, count(rows)).constant()));
    first_heights_.insert(static_cast<int>(ceil_div(rows, count(rows)).constant()));
  }
  heights_.insert(first_heights_.begin(), first_heights_.end());
}

void RowTiles::for_each(Builder& builder, const Size& rows,
                        const std::function<void(const Size&, const Range&)>& body) const {
  const Size tiles = builder.let(count(rows));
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

void multiply_tile(const Tiling& tiling, const TileProduct& product) {
  Builder& builder = *product.panel.builder;
  const DepthBlock& depth = product.depth;
  const Lanes lanes{tiling.lanes};
  // At a cache line for each vector, the hardware's own prefetching falls behind.
  const bool reads_lines =
      tiling.dot == Dot::Plain && tiling.target->vector_bytes >= tiling.target->cache_line_bytes;
  constexpr int near_distance = 512;
  const int round_words =
      std::max(words_per_lookahead, product.source ? product.source->rows_together : 1);
  const bool has_zero_row = tiling.dot == Dot::SignedQuads;
  const size_t count = product.lhs.size() * tiling.vectors;
  std::vector<Variable> sums(count + (has_zero_row ? tiling.vectors : 0));
  for (Variable& sum : sums) sum = builder.variable(zeros(builder, tiling.dtype, tiling.lanes));

  builder.loop(0, depth.segments.count, [&](const Size& segment) {
    const Size offset = builder.let(depth.segment_offset(depth.segments.first + segment));
    const std::vector<Pointer> rows = pin_rows(product.lhs, offset);
    const Pointer panel = pin(product.panel + segment * depth.length * tiling.panel_width());
    const auto add_products = [&](const Size& word, const PanelRows& made, int made_row) {
      const Size k = word * tiling.unit();
      std::vector<Val> columns(tiling.vectors);
      for (int v = 0; v < tiling.vectors; ++v) {
        const Pointer place = panel + (k * tiling.panel_width() + v * tiling.lanes * tiling.unit());
        columns[v] = made ? made(made_row, v) : load_right(tiling.dot, place, tiling.lanes);
        if (made) store(columns[v], place, lanes);
        if (reads_lines) prefetch(as_bytes(place) + near_distance, Cache::Nearest);
      }
      auto sum = sums.begin();
      const auto add_row = [&](const Val& left) {
        for (const Val& column : columns) {
          sum->set(add_dot(*tiling.target, tiling.dot, left, column, sum->get()));
          ++sum;
        }
      };
      for (const Pointer& row : rows) add_row(load_left(tiling.dot, row + k, tiling.lanes));
      if (has_zero_row) add_row(zero_word(builder, tiling.lanes));
    };
    const auto add_words = [&](const Size& first, int count) {
      const PanelRows made =
          product.source ? product.source->rows_from(segment * depth.length + first) : nullptr;
      for (int word = 0; word < count; ++word) add_products(first + word, made, word);
    };
    const Size words = builder.let(floor_div(depth.length, tiling.unit()));
    const Size rounds = builder.let(floor_div(words, round_words));
    builder.loop(0, rounds, [&](const Size& round) {
      const int fetches = product.lookahead ? round_words / words_per_lookahead : 0;
      for (int fetch = 0; fetch < fetches; ++fetch) {
        prefetch(product.lookahead->start +
                 ((segment * rounds + round) * fetches + fetch) * product.lookahead->step);
      }
      add_words(round * round_words, round_words);
    });
    if (round_words == words_per_lookahead &&
        !builder.is_multiple(depth.length, round_words * tiling.unit())) {
      builder.loop(rounds * round_words, words, [&](const Size& word) { add_words(word, 1); });
    }
  });
  for (size_t i = 0; i < count && has_zero_row; ++i) {
    sums[i].set(sums[i].get() - sums[count + i % tiling.vectors].get());
  }
  sums.resize(count);

  const auto place = [&](size_t i) {
    return product.sums +
           (i / tiling.vectors * product.sums_pitch + i % tiling.vectors * tiling.lanes);
  };
  builder.when(product.adds_to_sums, [&] {
    for (size_t i = 0; i < sums.size(); ++i) sums[i].set(load(place(i), lanes) + sums[i].get());
  });
  for (size_t i = 0; i < sums.size(); ++i) store(sums[i].get(), place(i), lanes);
}

}  // namespace gw::codegen
