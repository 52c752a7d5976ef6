// Scans and scatters. Whatever must happen in order is left to one thread.
#include "codegen/common/ordered.h"

#include "codegen/gpu/workgroup.h"
#include "codegen/ir/loops.h"

namespace gw::codegen::gpu {

Size emit(Workgroup& group, const ScanStage& stage, const gpu_schedule::Scan&) {
  return group.for_each_element(stage.body.extent(0), [&](const Size& row) {
    scan_rows(group.point(stage.body).at(0, row), stage);
  });
}

// A thread owns some elements of the result. It copies them, and then goes through all the
// indices for the updates that land on them.
Size emit(Workgroup& group, const ScatterStage& stage, const gpu_schedule::Scatter& schedule) {
  Builder& builder = group.builder;
  const Size outer_count = stage.data.extent(0);
  const Size inner_count = stage.updates.extent(2);
  const Size rows = product(stage.extents);
  const Size& owners = schedule.owners;
  const Shape threads{outer_count, owners, inner_count};

  return group.for_each_element(product(threads), [&](const Size& number) {
    const std::vector<Size> digits = digits_of(builder, number, threads);
    const Size& outer = digits[0];
    const Size& owner = digits[1];
    const Size& inner = digits[2];
    const Pointer result = group.buffer(stage.result) + outer * stage.data.extent(1);
    const Point data = group.point(stage.data).at(0, outer);
    builder.loop(owner, rows, owners, [&](const Size& row) {
      const Size element = builder.let(row * inner_count + inner);
      store(data.at(1, element).value(), result + element);
    });
    builder.loop(0, stage.indices.extent(0), [&](const Size& position) {
      Point indices = group.point(stage.indices).at(0, position);
      at_indexed_row(indices, stage, [&](const Size& row) {
        builder.when(builder.equal(floor_mod(builder.let(row), owners), owner), [&] {
          Point update = group.point(stage.updates).at(0, outer).at(1, position).at(2, inner);
          apply_update(update, stage, result + (row * inner_count + inner));
        });
      });
    });
  });
}

}  // namespace gw::codegen::gpu
