// Matrix products. A task is one panel of columns for one block of rows.
#include <list>
#include <memory>

#include "codegen/cpu/emitters.h"
#include "codegen/cpu/products.h"
#include "codegen/ir/loops.h"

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
        in_place_(schedule.packs_left ? nullptr : contiguous_load(stage.lhs)) {
    const Size depth = stage.lhs.extent(column_coordinate);
    for (size_t i = 0; i < stage.parts.size(); ++i)
      parts_.emplace_back(frame, stage.parts[i], schedule.parts[i], Depth{.length = depth}, 1,
                          block_rows, total_rows);
    const DType dtype = schedule.parts[0].tile.left_type();
    pitch_ = odd_pitch(frame.target, dtype, depth);
    if (!in_place_) packed_ = frame.scratch(dtype, block_rows.most * pitch_);
  }

  // Evaluates some rows of the left operand, unless they are read in place.
  void pack(const Size& batch, const Range& rows) {
    if (in_place_) return;
    pack_block(frame_.point(stage_.lhs).at(batch_coordinate, batch), rows,
               {0, stage_.lhs.extent(column_coordinate)}, packed_, pitch_,
               frame_.target.lanes(packed_.dtype));
  }

  // The panels count through all the parts.
  void multiply(const Size& batch, const Range& rows, const Size& first_panel,
                const Size& end_panel) {
    const Point lhs = frame_.point(stage_.lhs).at(batch_coordinate, batch);
    const auto row_start = [&](const Size& row) {
      if (!in_place_) return packed_ + row * pitch_;
      return lhs.at(row_coordinate, rows.first + row).at(column_coordinate, 0).address(*in_place_);
    };
    Size before;
    for (ProductsEmitter& part : parts_) {
      const auto within = [&](const Size& panel) {
        return parts_.size() == 1 ? panel
                                  : frame_.builder.let(min(max(panel - before, 0), part.panels()));
      };
      const Size from = within(first_panel);
      part.emit({batch, 0, rows, row_start}, from, within(end_panel));
      before += part.panels();
    }
  }

 private:
  Frame& frame_;
  const MatMulStage& stage_;
  const Load* in_place_;
  std::list<ProductsEmitter> parts_;
  Pointer packed_;
  Size pitch_;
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
