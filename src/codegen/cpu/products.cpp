#include "codegen/cpu/products.h"

#include <algorithm>

#include "codegen/cpu/few_rows.h"
#include "codegen/ir/loops.h"

namespace gw::codegen {
namespace {

// Long sums are cut into layers of about this depth, which also keeps their rounding error small.
constexpr int64_t layer_words = 256;
constexpr int64_t widest_band = 256;

}  // namespace

ProductsEmitter::ProductsEmitter(Frame& frame, const Products& products, Depth depth, Dot dot,
                                 int64_t groups, const Size& block_rows, const Size& run_rows,
                                 const std::optional<Size>& shared_blocks)
    : frame_(frame),
      builder_(frame.builder),
      products_(products),
      depth_(std::move(depth)),
      groups_(groups),
      matrices_(std::ssize(products.rhs)),
      group_width_(floor_div(products.epilogue.extent(column_coordinate), groups)),
      tiling_(choose_tiling(frame.target, products.dtype, group_width_, shared_blocks, dot)),
      row_tiles_(tiling_, block_rows, run_rows),
      group_panels_(ceil_div(group_width_, tiling_.panel_width())),
      weights_(Weights::pack(frame, products.rhs, tiling_, groups, depth_.segments)) {
  depth_.length = round_up(depth_.length, tiling_.unit());
  choose_layers();
  // A band's layer, and the next one that is being fetched, take half of the core's cache.
  const int64_t columns = matrices_ * tiling_.panel_width();
  const int64_t panel_elements =
      std::max<int64_t>(layer_segments_ * layer_length_.constant(), 1) * columns;
  const int64_t fitting = frame.target.core_cache_bytes / 4 /
                          (panel_elements * (dot == Dot::Plain ? byte_width(tiling_.dtype) : 1));
  band_panels_ = std::max<int64_t>(std::min(fitting, widest_band / columns), 1);
  if (group_panels_.is_constant())
    band_panels_ = even_block(group_panels_, band_panels_).constant();

  if (!weights_ || !weights_->are_plain()) {
    packed_ = frame.scratch(tiling_.dtype,
                            band_panels_ * (panel_elements + 2 * Weights::octet * columns));
  }
  sums_pitch_ = band_panels_ * columns;
  sums_ = frame.scratch(
      tiling_.dtype,
      (layers_ == 1 ? Size(std::max(tiling_.rows, most_few_rows)) : block_rows) * sums_pitch_);
}

void ProductsEmitter::choose_layers() {
  const int64_t usual = layer_words * tiling_.unit();
  const int64_t deepest = usual * 3 / 2;
  const Size& length = depth_.length;
  if (!length.is_constant()) {
    layer_length_ = usual;
  } else if (length.constant() > deepest) {
    const int together = weights_ ? weights_->rows_together() : 1;
    layer_length_ = round_up(even_block(length, usual),
                             std::max(words_per_lookahead * tiling_.unit(), together));
  } else {
    layer_length_ = length;
    for (int64_t count = 2; count <= depth_.segments && count * length.constant() <= deepest;
         ++count) {
      if (depth_.segments % count == 0) layer_segments_ = count;
    }
  }
  // An empty sum still takes a layer, which makes the zeros.
  parts_ = max(ceil_div(length, layer_length_), 1);
  layers_ = depth_.segments / layer_segments_ * parts_;
}

ProductsEmitter::Layer ProductsEmitter::layer(const Size& number) {
  const std::vector<Size> digits = depth_.segments == layer_segments_
                                       ? std::vector<Size>{0, number}
                                       : digits_of(builder_, number, {0, parts_});
  const Size first_segment = digits[0] * layer_segments_;
  const Size start = digits[1] * layer_length_;
  const Size length = parts_ * layer_length_ == depth_.length
                          ? layer_length_
                          : builder_.let(min(layer_length_, depth_.length - start));
  return {number,
          {{first_segment, layer_segments_}, length, depth_.segment_offset},
          start,
          {first_segment * depth_.length + start, layer_segments_ * length}};
}

void ProductsEmitter::emit(const RowBlock& block, const Size& first_panel, const Size& end_panel) {
  const auto emit_panels = [&](const Size& panel, const Size& count) {
    const Size column = panel * tiling_.panel_width();
    Size width = count * tiling_.panel_width();
    if (!builder_.is_multiple(group_width_, tiling_.panel_width()))
      width = builder_.let(min(width, group_width_ - column));
    emit_band(block, {block.group, {panel, count}, {block.group * group_width_ + column, width}});
  };
  for_each_block(builder_, first_panel, end_panel, band_panels_, emit_panels);
}

void ProductsEmitter::emit_band(const RowBlock& block, const Band& band) {
  const auto in_layers = [&] {
    builder_.loop(0, layers_, [&](const Size& number) { emit_layer(block, band, layer(number)); });
  };
  if (!weights_ || !is_float(tiling_.dtype) || depth_.segments > 1) return in_layers();
  builder_.when(builder_.less(most_few_rows, block.rows.count), in_layers,
                [&] { emit_few_rows(block, band); });
}

void ProductsEmitter::emit_few_rows(const RowBlock& block, const Band& band) {
  for (int height = 1; height <= most_few_rows; ++height) {
    builder_.when(builder_.equal(block.rows.count, height), [&] {
      std::vector<Pointer> rows(height);
      for (int row = 0; row < height; ++row) {
        rows[row] = settle(block.row_start(row));
      }
      builder_.loop(0, band.panels.count * matrices_, [&](const Size& strip) {
        multiply_few_rows(tiling_, *weights_, builder_.let(first_strip(band) + strip),
                          depth_.length.constant(), rows, place_of_sums(sums_, strip), sums_pitch_);
      });
    });
  }
  emit_epilogue(block, band, {0, block.rows.count}, sums_);
}

Size ProductsEmitter::first_strip(const Band& band) const {
  return (band.group * group_panels_ + band.panels.first) * matrices_;
}

Pointer ProductsEmitter::place_of_sums(const Pointer& sums, const Size& strip) {
  const std::vector<Size> place = digits_of(builder_, strip, {band_panels_, matrices_});
  return sums + (place[1] * band_panels_ + place[0]) * tiling_.panel_width();
}

bool ProductsEmitter::first_tile_decodes() const {
  return weights_ && !weights_->are_plain() &&
         builder_.is_multiple(depth_.length, weights_->rows_together());
}

std::pair<Pointer, Size> ProductsEmitter::prepare_strips(const RowBlock& block, const Band& band,
                                                         const Layer& layer) {
  const int width = tiling_.panel_width();
  if (!weights_) {
    pack_right_operands(block, band, layer);
    return {packed_, layer.rows.count * width};
  }
  if (weights_->are_plain()) {
    return {settle(weights_->codes(first_strip(band), layer.rows.first)),
            weights_->layout().rows * width};
  }
  const Size pitch = (layer_segments_ * layer_length_ + 2 * Weights::octet) * width;
  if (first_tile_decodes()) return {packed_, pitch};
  builder_.loop(0, band.panels.count * matrices_, [&](const Size& strip) {
    weights_->decode(builder_.let(first_strip(band) + strip), layer.rows, packed_ + strip * pitch);
  });
  return {settle(packed_ + floor_mod(layer.rows.first, Weights::octet) * width), pitch};
}

void ProductsEmitter::pack_right_operands(const RowBlock& block, const Band& band,
                                          const Layer& layer) {
  const int width = tiling_.panel_width();
  for (int64_t matrix = 0; matrix < matrices_; ++matrix) {
    const Point source = frame_.point(products_.rhs[matrix]).at(batch_coordinate, block.batch);
    for_each_block(
        builder_, 0, band.columns.count, width, [&](const Size& column, const Size& count) {
          const Pointer panel = packed_ + (column * matrices_ + matrix * width) * layer.rows.count;
          pack_block(source, layer.rows, {band.columns.first + column, count}, panel, width,
                     tiling_.lanes);
        });
  }
}

void ProductsEmitter::emit_layer(const RowBlock& block, const Band& band, const Layer& layer) {
  const auto [strips, strip_pitch] = prepare_strips(block, band, layer);

  // Between them, the tiles fetch the same strips' next layer, or else the next band's first.
  const bool stays_in_cache =
      !weights_ || provably_at_most(groups_ * panels() * matrices_ *
                                        weights_->layout().bytes(weights_->layout().rows),
                                    frame_.target.core_cache_bytes / 8);
  const int64_t round_rows = words_per_lookahead * tiling_.unit();
  Size next_strip;
  Size next_row;
  Size step;
  if (!stays_in_cache) {
    const Size is_last = builder_.let(floor_div(layer.number + 1, layers_));
    next_strip = builder_.let(first_strip(band) + is_last * band.panels.count * matrices_);
    next_row = builder_.let((1 - is_last) * layer.rows.end());
    step = builder_.let(
        min(ceil_div(weights_->layout().bytes(round_rows), row_tiles_.count(block.rows.count)),
            frame_.target.cache_line_bytes));
  }

  row_tiles_.for_each(builder_, block.rows.count, [&](const Size& number, const Range& tile) {
    const Pointer sums = settle(layers_ == 1 ? sums_ : sums_ + tile.first * sums_pitch_);
    const auto multiply = [&](bool decodes, int height) {
      TileProduct product{.depth = layer.depth,
                          .sums_pitch = sums_pitch_,
                          .adds_to_sums = builder_.less(0, layer.number)};
      for (int row = 0; row < height; ++row) {
        product.lhs.push_back(block.row_start(tile.first + row) + layer.start);
      }
      builder_.loop(0, band.panels.count * matrices_, [&](const Size& strip) {
        product.panel = strips + strip * strip_pitch;
        product.sums = place_of_sums(sums, strip);
        if (!stays_in_cache) {
          const Size fetched = number * step * floor_div(layer.rows.count, round_rows);
          product.lookahead = {
              settle(as_bytes(weights_->codes(next_strip + strip, next_row)) + fetched), step};
        }
        if (decodes) product.source = weights_->source(first_strip(band) + strip, layer.rows.first);
        multiply_tile(tiling_, product);
      });
    };
    builder_.when(
        first_tile_decodes() ? builder_.equal(number, 0) : Condition{false, {}},
        [&] {
          row_tiles_.with_first_height(builder_, tile.count, std::bind_front(multiply, true));
        },
        [&] { row_tiles_.with_height(builder_, tile.count, std::bind_front(multiply, false)); });
    builder_.when(builder_.equal(layer.number + 1, layers_),
                  [&] { emit_epilogue(block, band, tile, sums); });
  });
}

void ProductsEmitter::emit_epilogue(const RowBlock& block, const Band& band, const Range& tile,
                                    const Pointer& sums) {
  const Point origin = frame_.point(products_.epilogue).at(batch_coordinate, block.batch);
  builder_.loop(0, tile.count, [&](const Size& row) {
    const Pointer line = settle(sums + (row * sums_pitch_ - band.columns.first));
    origin.at(row_coordinate, block.rows.first + tile.first + row)
        .sweep(column_coordinate, band.columns.first, band.columns.end(), tiling_.lanes,
               [&](Point& point, const Size& column) {
                 for (int64_t matrix = 0; matrix < matrices_; ++matrix) {
                   point.anchor_results.push_back(
                       load(line + (matrix * band_panels_ * tiling_.panel_width() + column),
                            {tiling_.lanes}));
                 }
                 point.store_all();
               });
  });
}

}  // namespace gw::codegen
