#include "codegen/cpu/products.h"

#include <algorithm>

#include "codegen/cpu/dot_products.h"
#include "codegen/cpu/few_rows.h"
#include "codegen/ir/loops.h"
#include "codegen/maths/arithmetic.h"

namespace gw::codegen {
namespace {

// The NaN whose bits are all set is the cheapest to make.
Val with_one_nan(const Val& x) {
  const Val bits = apply(Fn::Bits, {x});
  return apply(Fn::Bits, {select(apply(Fn::IsNan, {x}), x.builder->integer(bits.dtype, -1), bits)});
}

}  // namespace

ProductsEmitter::ProductsEmitter(Frame& frame, const Products& products,
                                 const cpu::ProductSchedule& schedule, Depth depth, int64_t groups,
                                 const BlockRows& block_rows, const Size& total_rows)
    : frame_(frame),
      builder_(frame.builder),
      products_(products),
      schedule_(schedule),
      tile_(schedule.tile),
      total_rows_(total_rows),
      depth_(std::move(depth)),
      matrices_(std::ssize(products.rhs)),
      groups_(groups),
      group_width_(floor_div(products.epilogue.extent(column_coordinate), groups)),
      row_tiles_(tile_, block_rows),
      panels_(ceil_div(group_width_, tile_.panel_width())),
      scale_rows_(schedule.scaling && !schedule.scaling->decodes ? tile_.unit() : 0) {
  if (schedule.right != cpu::RightOperand::Evaluated)
    weights_.emplace(frame, products.rhs, schedule, groups, depth_.segments);
  depth_.length = round_up(depth_.length, tile_.unit());
  // An empty sum still takes a block, which makes the zeros.
  segment_blocks_ = max(ceil_div(depth_.length, std::max<int64_t>(schedule.block_length, 1)), 1);
  depth_blocks_ = ceil_div(depth_.segments, schedule.block_segments) * segment_blocks_;

  if (tile_.most_shared_rows > 0 && schedule.block_segments > 1) {
    segment_offsets_ = frame.scratch(DType::I64, depth_.segments);
    builder_.loop(0, depth_.segments, [&](const Size& segment) {
      store(builder_.index(depth_.segment_offset(segment)), *segment_offsets_ + segment);
    });
  }

  sums_pitch_ = schedule.group_panels * matrices_ * tile_.panel_width();
  if (schedule.right != cpu::RightOperand::Stored && schedule.scaling) {
    packed_ = frame.scratch(
        tile_.instruction->facts.codes.value().right,
        schedule.block_segments * (schedule.block_length + tile_.unit()) * sums_pitch_);
  } else if (schedule.right != cpu::RightOperand::Stored) {
    packed_ = frame.scratch(
        tile_.unit() > 1 ? DType::I8 : tile_.dtype,
        (schedule.block_segments * schedule.block_length + 2 * Weights::octet) * sums_pitch_);
  }
  const int rows_at_once = std::max(tile_.rows, schedule.streaming ? cpu::Streaming::most_rows : 0);
  sums_ = frame.scratch(tile_.dtype,
                        (depth_blocks_ == 1 ? Size(rows_at_once)
                                            : max(block_rows.most, 1) + row_tiles_.spare_rows()) *
                            sums_pitch_);
}

ProductsEmitter::DepthBlock ProductsEmitter::depth_block(const Size& number) {
  const std::vector<Size> digits = depth_.segments == schedule_.block_segments
                                       ? std::vector<Size>{0, number}
                                       : digits_of(builder_, number, {0, segment_blocks_});
  const Size first_segment = digits[0] * schedule_.block_segments;
  const Size start = digits[1] * schedule_.block_length;
  const Size length = segment_blocks_ * schedule_.block_length == depth_.length
                          ? Size(schedule_.block_length)
                          : builder_.let(min(schedule_.block_length, depth_.length - start));
  const Size segments =
      depth_.segments % schedule_.block_segments == 0
          ? Size(schedule_.block_segments)
          : builder_.let(min(schedule_.block_segments, depth_.segments - first_segment));
  return {
      number,
      {{first_segment, segments}, length, depth_.segment_offset, segment_offsets_},
      start,
      {first_segment * (depth_.length + scale_rows_) + start, segments * (length + scale_rows_)}};
}

void ProductsEmitter::with_stacked_matrix(const Size& batch,
                                          const std::function<void(const Size&)>& body) {
  if (!weights_ || weights_->stack().count == 1) return body(0);
  const auto& [count, gathered_index] = weights_->stack();
  if (!gathered_index) return body(batch);
  Point corner = frame_.point(products_.rhs[0])
                     .at(batch_coordinate, batch)
                     .at(row_coordinate, 0)
                     .at(column_coordinate, 0);
  with_checked_index(corner.value(*gathered_index), count, body);
}

void ProductsEmitter::emit(const RowBlock& block, const Size& first_panel, const Size& end_panel) {
  with_stacked_matrix(block.batch, [&](const Size& matrix) {
    const auto emit_panels = [&](const Size& panel, const Size& count) {
      const Size column = panel * tile_.panel_width();
      Size width = count * tile_.panel_width();
      if (!builder_.is_multiple(group_width_, tile_.panel_width()))
        width = builder_.let(min(width, group_width_ - column));
      emit_group(block, {matrix * groups_ + block.group,
                         {panel, count},
                         {block.group * group_width_ + column, width}});
    };
    for_each_block(builder_, first_panel, end_panel, schedule_.group_panels, emit_panels);
  });
}

void ProductsEmitter::emit_group(const RowBlock& block, const PanelGroup& panels) {
  if (block.nibbles) return emit_nibbles(block, panels);
  const auto in_blocks = [&] {
    builder_.loop(0, depth_blocks_, [&](const Size& number) {
      emit_depth_block(block, panels, depth_block(number));
    });
  };
  const auto by_columns = [&] {
    if (!schedule_.streaming) return in_blocks();
    builder_.when(builder_.less(cpu::Streaming::most_rows, total_rows_), in_blocks,
                  [&] { emit_few_rows(block, panels); });
  };
  if (schedule_.most_dotted_columns == 0) return by_columns();
  builder_.when(builder_.less(schedule_.most_dotted_columns, group_width_), by_columns,
                [&] { emit_few_columns(block, panels); });
}

void ProductsEmitter::emit_few_columns(const RowBlock& block, const PanelGroup& panels) {
  const DotProducts dots(frame_, products_.rhs[0], tile_, schedule_.most_dotted_columns);
  dots.pack(block.batch);
  for_each_block(builder_, 0, block.rows.count, tile_.rows,
                 [&](const Size& first, const Size& count) {
                   builder_.loop(0, count, [&](const Size& row) {
                     dots.multiply(settle(block.row_start(first + row)), sums_ + row * sums_pitch_);
                   });
                   emit_epilogue(block, panels, {first, count}, sums_);
                 });
}

// Packing would cost more than the products. Each line of the operand is added to the sums where
// it lies, and so is read in order.
void ProductsEmitter::add_lines(const RowBlock& block, const PanelGroup& panels) {
  const Pointer partial = frame_.scratch(tile_.dtype, sums_pitch_);
  const Val zero = builder_.real(tile_.dtype, 0);
  const Lanes lanes{tile_.lanes};
  const auto add_block = [&](const Pointer& left, const Pointer& sums, const Range& depth) {
    fill(partial, sums_pitch_, zero, tile_.lanes);
    for (int64_t matrix = 0; matrix < matrices_; ++matrix) {
      const Pointer own = settle(
          partial + (matrix * schedule_.group_panels * tile_.panel_width() - panels.columns.first));
      const auto add_line = [&](Point& line, const Size& k) {
        const Val factor = load(left + k);
        line.sweep(column_coordinate, panels.columns.first, panels.columns.end(), tile_.lanes,
                   [&](Point& point, const Size& column) {
                     const Val right = splat(cast(point.value(), tile_.dtype), tile_.lanes);
                     store(multiply_add(factor, right, load(own + column, lanes)), own + column,
                           lanes);
                   });
      };
      frame_.point(products_.rhs[matrix])
          .at(batch_coordinate, block.batch)
          .sweep(row_coordinate, depth.first, depth.end(), 1, add_line);
    }
    builder_.loop(0, sums_pitch_, tile_.lanes, [&](const Size& column) {
      store(load(sums + column, lanes) + load(partial + column, lanes), sums + column, lanes);
    });
  };
  builder_.loop(0, block.rows.count, [&](const Size& row) {
    const Pointer sums = settle(sums_ + row * sums_pitch_);
    const Pointer left = settle(block.row_start(row));
    fill(sums, sums_pitch_, zero, tile_.lanes);
    for_each_block(
        builder_, 0, depth_.length, schedule_.streaming.value().block_depth,
        [&](const Size& first, const Size& count) { add_block(left, sums, {first, count}); });
  });
}

void ProductsEmitter::emit_few_rows(const RowBlock& block, const PanelGroup& panels) {
  if (!weights_) {
    add_lines(block, panels);
    return emit_epilogue(block, panels, {0, block.rows.count}, sums_);
  }
  for (int height = 1; height <= cpu::Streaming::most_rows; ++height) {
    builder_.when(builder_.equal(total_rows_, height), [&] {
      std::vector<Pointer> rows(height);
      for (int row = 0; row < height; ++row) {
        rows[row] = settle(block.floats ? block.floats(row) : block.row_start(row));
      }
      builder_.loop(0, panels.range.count * matrices_, [&](const Size& micropanel) {
        multiply_few_rows(tile_, *schedule_.streaming, *weights_,
                          builder_.let(first_micropanel(panels) + micropanel),
                          depth_.segments * depth_.length.constant(), rows,
                          place_of_sums(sums_, micropanel), sums_pitch_);
      });
    });
  }
  emit_epilogue(block, panels, {0, block.rows.count}, sums_);
}

void ProductsEmitter::emit_nibbles(const RowBlock& block, const PanelGroup& panels) {
  const Pointer sums =
      frame_.scratch(DType::F32, NibbleRows::most_sums(block.nibbles->streaming()) * sums_pitch_);
  builder_.loop(0, panels.range.count * matrices_, [&](const Size& micropanel) {
    block.nibbles->multiply(
        block.rows.count, *weights_, builder_.let(first_micropanel(panels) + micropanel),
        tile_.panel_vectors(), settle(place_of_sums(sums, micropanel)), sums_pitch_);
  });
  emit_epilogue(block, panels, {0, block.rows.count}, sums);
}

Size ProductsEmitter::first_micropanel(const PanelGroup& panels) const {
  return (panels.packed_group * panels_ + panels.range.first) * matrices_;
}

Pointer ProductsEmitter::place_of_sums(const Pointer& sums, const Size& micropanel) {
  const std::vector<Size> place =
      digits_of(builder_, micropanel, {schedule_.group_panels, matrices_});
  return sums + (place[1] * schedule_.group_panels + place[0]) * tile_.panel_width();
}

bool ProductsEmitter::first_tile_decodes() const {
  return schedule_.right == cpu::RightOperand::Decoded && !schedule_.scaling && tile_.strips == 1 &&
         builder_.is_multiple(depth_.length, weights_->rows_together());
}

std::pair<Pointer, Size> ProductsEmitter::prepare_micropanels(const RowBlock& block,
                                                              const PanelGroup& panels,
                                                              const DepthBlock& part) {
  const int width = tile_.panel_width();
  if (!weights_) {
    pack_right_operands(block, panels, part);
    return {packed_, part.rows.count * width};
  }
  if (schedule_.right == cpu::RightOperand::Stored) {
    return {settle(weights_->codes(first_micropanel(panels), part.rows.first)),
            weights_->layout().rows * width};
  }
  if (schedule_.scaling) {
    const int64_t block_pitch = (schedule_.block_length + tile_.unit()) * width;
    const Range& segments = part.tile_depth.segments;
    builder_.loop(0, panels.range.count * matrices_, [&](const Size& micropanel) {
      builder_.loop(0, segments.count, [&](const Size& segment) {
        weights_->encode(builder_.let(first_micropanel(panels) + micropanel),
                         builder_.let(segments.first + segment),
                         packed_ + (micropanel * segments.count + segment) * block_pitch);
      });
    });
    return {packed_, segments.count * block_pitch};
  }
  const Size pitch =
      (schedule_.block_segments * schedule_.block_length + 2 * Weights::octet) * width;
  if (first_tile_decodes()) return {packed_, pitch};
  builder_.loop(0, panels.range.count * matrices_, [&](const Size& micropanel) {
    weights_->decode(builder_.let(first_micropanel(panels) + micropanel), part.rows,
                     packed_ + micropanel * pitch);
  });
  return {settle(packed_ + floor_mod(part.rows.first, Weights::octet) * width), pitch};
}

void ProductsEmitter::pack_right_operands(const RowBlock& block, const PanelGroup& panels,
                                          const DepthBlock& part) {
  const int width = tile_.panel_width();
  for (int64_t matrix = 0; matrix < matrices_; ++matrix) {
    const Point source = frame_.point(products_.rhs[matrix]).at(batch_coordinate, block.batch);
    for_each_block(
        builder_, 0, panels.columns.count, width, [&](const Size& column, const Size& count) {
          const Pointer panel = packed_ + (column * matrices_ + matrix * width) * part.rows.count;
          const Range columns{panels.columns.first + column, count};
          tile_.unit() > 1
              ? pack_words(source, part.rows, columns, tile_.unit(), panel, width, tile_.lanes)
              : pack_block(source, part.rows, columns, panel, width, tile_.lanes);
        });
  }
}

void ProductsEmitter::emit_depth_block(const RowBlock& block, const PanelGroup& panels,
                                       const DepthBlock& part) {
  const auto [micropanels, micropanel_pitch] = prepare_micropanels(block, panels, part);

  // Between them, the tiles fetch the same micropanels' next block of the depth, or else the next
  // group's first.
  const int64_t round_rows = tile_.unrolled_words * tile_.unit();
  Size next_micropanel;
  Size next_row;
  Size step;
  if (schedule_.prefetches_next_block) {
    const Size is_last = builder_.let(floor_div(part.number + 1, depth_blocks_));
    next_micropanel =
        builder_.let(first_micropanel(panels) + is_last * panels.range.count * matrices_);
    next_row = builder_.let((1 - is_last) * part.rows.end());
    step = builder_.let(
        min(ceil_div(weights_->layout().bytes(round_rows), row_tiles_.count(block.rows.count)),
            frame_.target.cache_line_bytes));
  }

  row_tiles_.for_each(builder_, block.rows.count, [&](const Size& number, const Range& tile) {
    const Pointer sums = settle(depth_blocks_ == 1 ? sums_ : sums_ + tile.first * sums_pitch_);
    const auto multiply = [&](bool decodes, int height) {
      TileProduct product{.depth = part.tile_depth,
                          .sums_pitch = sums_pitch_,
                          .adds_to_sums = builder_.less(0, part.number),
                          .outliers = block.outliers};
      if (block.is_needed) product.is_needed = std::bind_front(block.is_needed, tile);
      for (int row = 0; row < height; ++row) {
        const Size own =
            row_tiles_.spare_rows() > 0 && row > 0 ? builder_.let(min(row, tile.count - 1)) : row;
        product.lhs.push_back(block.row_start(tile.first + own) + part.start);
      }
      builder_.loop(0, panels.range.count * matrices_, [&](const Size& micropanel) {
        product.panel = micropanels + micropanel * micropanel_pitch;
        product.sums = place_of_sums(sums, micropanel);
        if (schedule_.prefetches_next_block) {
          const Size fetched = number * step * floor_div(part.rows.count, round_rows);
          product.lookahead = {
              settle(as_bytes(weights_->codes(next_micropanel + micropanel, next_row)) + fetched),
              step};
        }
        if (decodes)
          product.source = weights_->source(first_micropanel(panels) + micropanel, part.rows.first);
        multiply_tile(frame_, tile_, product);
      });
    };
    builder_.when(
        first_tile_decodes() ? builder_.equal(number, 0) : Condition{false, {}},
        [&] {
          row_tiles_.with_first_height(builder_, tile.count, std::bind_front(multiply, true));
        },
        [&] { row_tiles_.with_height(builder_, tile.count, std::bind_front(multiply, false)); });
    builder_.when(builder_.equal(part.number + 1, depth_blocks_),
                  [&] { emit_epilogue(block, panels, tile, sums); });
  });
}

void ProductsEmitter::emit_epilogue(const RowBlock& block, const PanelGroup& panels,
                                    const Range& tile, const Pointer& sums) {
  Point origin = frame_.point(products_.epilogue).at(batch_coordinate, block.batch);
  if (schedule_.fetches_next_results)
    origin = origin.fetching_ahead(row_coordinate, tile_.rows, Cache::Second);
  // Which of two NaNs a sum keeps differs between heights of tile, and those follow the threads.
  const bool has_one_nan =
      is_float(tile_.dtype) && (row_tiles_.has_several_heights() || block.nibbles);
  builder_.loop(0, tile.count, [&](const Size& row) {
    const Pointer line = settle(sums + (row * sums_pitch_ - panels.columns.first));
    origin.at(row_coordinate, block.rows.first + tile.first + row)
        .sweep(column_coordinate, panels.columns.first, panels.columns.end(), tile_.lanes,
               [&](Point& point, const Size& column) {
                 for (int64_t matrix = 0; matrix < matrices_; ++matrix) {
                   const Val sum =
                       load(line + (matrix * schedule_.group_panels * tile_.panel_width() + column),
                            {tile_.lanes});
                   point.anchor_results.push_back(has_one_nan ? with_one_nan(sum) : sum);
                 }
                 point.store_all();
               });
  });
}

}  // namespace gw::codegen
