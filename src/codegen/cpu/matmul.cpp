// Matrix products. A task is one panel of columns for one block of rows.
#include <list>
#include <memory>

#include "codegen/cpu/emitters.h"
#include "codegen/cpu/products.h"
#include "codegen/cpu/scaled_rows.h"
#include "codegen/ir/loops.h"
#include "fusion/lane_costs.h"

namespace gw::codegen {
namespace {

Size panels_of(const MatMulStage& stage, const cpu::MatMulSchedule& schedule) {
  Size panels;
  for (size_t i = 0; i < stage.parts.size(); ++i)
    panels += ceil_div(stage.parts[i].epilogue.extent(column_coordinate),
                       schedule.parts[i].tile.panel_width());
  return panels;
}

class MatMulEmitter {
 public:
  // The blocks are cut from `total_rows`.
  MatMulEmitter(Frame& frame, const MatMulStage& stage, const cpu::MatMulSchedule& schedule,
                const BlockRows& block_rows, const Size& total_rows)
      : frame_(frame),
        stage_(stage),
        total_rows_(total_rows),
        in_place_(schedule.packs_left ? nullptr : contiguous_load(stage.lhs)) {
    const cpu::ProductSchedule& first = schedule.parts[0];
    const std::optional<cpu::Scaling>& scaling = first.scaling;
    Depth depth{.length = stage.lhs.extent(column_coordinate)};
    const DType dtype = first.tile.left_type();
    pitch_ = odd_pitch(frame.target, dtype, depth.length);
    if (scaling) {
      float_pitch_ = odd_pitch(frame.target, DType::F32, depth.length);
      pitch_ = odd_pitch(frame.target, dtype, ScaledRows::row_length(first.tile, *scaling));
      depth = {scaling->blocks, scaling->length,
               [pitch = ScaledRows::block_pitch(first.tile, *scaling)](const Size& block) {
                 return block * pitch;
               }};
      scaled_.emplace(frame, first.tile, *scaling, block_rows.most);
      streams_ = first.streaming.has_value();
      // Rows that lie side by side are transposed in squares.
      float_rows_ = reads_better_along(stage.lhs, row_coordinate, column_coordinate)
                        ? first.tile.lanes
                        : cpu::Streaming::most_rows;
      floats_ = frame.scratch(DType::F32, float_rows_ * float_pitch_);
    }
    for (size_t i = 0; i < stage.parts.size(); ++i)
      parts_.emplace_back(frame, stage.parts[i], schedule.parts[i], depth, 1, block_rows,
                          total_rows);
    if (!in_place_) packed_ = frame.scratch(dtype, block_rows.most * pitch_);
    if (schedule.nibbles) nibbles_.emplace(frame, *schedule.nibbles, block_rows);
  }

  // Evaluates some rows of the left operand, unless they are read in place.
  void pack(const Size& batch, const Range& rows) {
    const Point lhs = frame_.point(stage_.lhs).at(batch_coordinate, batch);
    frame_.builder.when(
        streams_nibbles(), [&] { nibbles_.value().encode(lhs, rows); },
        [&] { pack_for_tiles(lhs, rows); });
  }

  // The panels count through all the parts.
  void multiply(const Size& batch, const Range& rows, const Size& first_panel,
                const Size& end_panel) {
    const Point lhs = frame_.point(stage_.lhs).at(batch_coordinate, batch);
    const auto row_start = [&](const Size& row) {
      if (!in_place_) return packed_ + row * pitch_;
      return lhs.at(row_coordinate, rows.first + row).at(column_coordinate, 0).address(*in_place_);
    };
    RowBlock block{batch, 0, rows, row_start};
    if (scaled_) {
      block.outliers = scaled_->outliers();
      block.floats = [&](const Size& row) { return floats_ + row * float_pitch_; };
    }
    frame_.builder.when(
        streams_nibbles(),
        [&] {
          multiply_parts({.batch = batch, .rows = rows, .nibbles = &nibbles_.value()}, first_panel,
                         end_panel);
        },
        [&] { multiply_parts(block, first_panel, end_panel); });
  }

 private:
  Condition streams_nibbles() const {
    if (!nibbles_) return {false, {}};
    return frame_.builder.less(total_rows_, cpu::NibbleStreaming::most_rows + 1);
  }

  void multiply_parts(const RowBlock& block, const Size& first_panel, const Size& end_panel) {
    Size before;
    for (ProductsEmitter& part : parts_) {
      const auto within = [&](const Size& panel) {
        return parts_.size() == 1 ? panel
                                  : frame_.builder.let(min(max(panel - before, 0), part.panels()));
      };
      const Size from = within(first_panel);
      part.emit(block, from, within(end_panel));
      before += part.panels();
    }
  }

  void pack_for_tiles(const Point& lhs, const Range& rows) {
    if (in_place_) return;
    if (scaled_) return pack_codes(lhs, rows);
    pack_block(lhs, rows, {0, stage_.lhs.extent(column_coordinate)}, packed_, pitch_,
               frame_.target.lanes(packed_.dtype));
  }

  void pack_codes(const Point& lhs, const Range& rows) {
    Builder& builder = frame_.builder;
    const Load* floats = streams_ ? nullptr : contiguous_load(stage_.lhs);
    const auto encode = [&](const Size& row, const Pointer& from) {
      scaled_->write(from, row, packed_ + row * pitch_);
    };
    if (floats) {
      return builder.loop(0, rows.count, [&](const Size& row) {
        encode(row,
               lhs.at(row_coordinate, rows.first + row).at(column_coordinate, 0).address(*floats));
      });
    }
    for_each_block(builder, 0, rows.count, float_rows_, [&](const Size& first, const Size& count) {
      pack_block(lhs, {rows.first + first, count}, {0, stage_.lhs.extent(column_coordinate)},
                 floats_, float_pitch_, frame_.target.lanes(DType::F32));
      builder.when(
          streams_ ? builder.less(cpu::Streaming::most_rows, total_rows_) : Condition{true, {}},
          [&] {
            builder.loop(0, count, [&](const Size& row) {
              encode(first + row, floats_ + row * float_pitch_);
            });
          });
    });
  }

  Frame& frame_;
  const MatMulStage& stage_;
  Size total_rows_;
  const Load* in_place_;
  std::list<ProductsEmitter> parts_;
  Pointer packed_;
  Size pitch_;

  // Where the rows become codes, a few at a time are first evaluated as floats.
  std::optional<ScaledRows> scaled_;
  bool streams_ = false;
  int float_rows_ = 0;
  Pointer floats_;
  Size float_pitch_;

  std::optional<NibbleRows> nibbles_;
};

}  // namespace

Size emit(Frame& frame, const MatMulStage& stage, const cpu::MatMulSchedule& schedule) {
  Builder& builder = frame.builder;
  const Size batches = stage.lhs.extent(batch_coordinate);
  const Size rows = stage.lhs.extent(row_coordinate);
  const Size panels = panels_of(stage, schedule);
  const Blocks blocks(frame, rows, 1, schedule.blocking,
                      schedule.is_serial ? std::nullopt : std::optional(panels));
  MatMulEmitter matmul(frame, stage, schedule, blocks.rows(), rows);
  const Size tasks = batches * blocks.fixed_count() * panels;

  const auto emit_block = [&](const Size& number, const Size& first, const Size& last) {
    const std::vector<Size> digits = digits_of(builder, number, {batches, blocks.count()});
    const Range block = blocks.cells_of(digits[1]);
    frame.unless_prepared(number, [&] { matmul.pack(digits[0], block); });
    matmul.multiply(digits[0], block, first, last);
  };
  for_each_run(builder, schedule.is_serial ? Size(0) : builder.first_task(),
               schedule.is_serial ? tasks : builder.end_task(), panels, emit_block);
  return schedule.is_serial ? Size(1) : tasks;
}

LineEmitter by_lines(Frame& frame, const MatMulStage& stage, const cpu::MatMulSchedule& schedule,
                     const LineSetting& setting) {
  const Size& rows = setting.rows;
  return [matmul = std::make_shared<MatMulEmitter>(frame, stage, schedule, exactly(rows), rows),
          rows, panels = panels_of(stage, schedule)](const Size& line) {
    matmul->pack(0, {line * rows, rows});
    matmul->multiply(0, {line * rows, rows}, 0, panels);
  };
}

}  // namespace gw::codegen
