#include "codegen/cpu/frame.h"

#include <algorithm>

#include "base/error.h"
#include "base/overloaded.h"

namespace gw {
namespace codegen {

Pointer Frame::buffer(int storage) {
  const auto [known, is_new] = buffers_.try_emplace(storage);
  if (is_new) {
    known->second = {&builder, builder.add_buffer(), storages[storage].dtype, 0};
    code_.buffers.emplace_back(storage);
  }
  return known->second;
}

Pointer Frame::weight(PackedWeight packed, DType dtype) {
  code_.buffers.emplace_back(std::move(packed));
  return {&builder, builder.add_buffer(), dtype, 0};
}

Pointer Frame::scratch(DType dtype, const Size& count) {
  const Pointer start{&builder, Builder::scratch(), dtype,
                      floor_div(code_.scratch_bytes, byte_width(dtype))};
  const int spare_lanes = target.vector_bytes / 4;
  code_.scratch_bytes +=
      round_up((count + spare_lanes) * byte_width(dtype), target.cache_line_bytes);
  return settle(start);
}

Point Frame::point(const Formula& formula) {
  return {builder, formula, [this](int storage) { return buffer(storage); }};
}

int Frame::lanes(const Formula& formula) const {
  const ExprId result = formula.values.empty() ? formula.stores[0].value : formula.values[0];
  return target.lanes(formula.exprs[result].dtype);
}

KernelCode Frame::finish(const Size& tasks) {
  code_.mlir = builder.finish();
  for (const std::string& name : builder.size_names()) code_.sizes.push_back(Size::symbol(name));
  code_.tasks = tasks;
  return std::move(code_);
}

Size even_block(const Size& total, const Size& limit) {
  return max(ceil_div(total, max(ceil_div(total, limit), 1)), 1);
}

}  // namespace codegen

KernelCode generate(const Kernel& kernel, std::span<const Storage> storages, const Target& target) {
  codegen::Frame frame(storages, target);
  const Overloaded emit{[](const CallStage&) -> Size { fail_internally("a call has no code"); },
                        [&](const auto& stage) { return codegen::emit(frame, stage); }};
  return frame.finish(std::visit(emit, kernel.stage));
}

}  // namespace gw
