#include "codegen/cpu/frame.h"

#include <algorithm>

namespace gw::codegen {

Pointer Frame::buffer(int storage) {
  const auto [known, is_new] = buffers_.try_emplace(storage);
  if (is_new) {
    known->second = {&builder, builder.add_buffer(), storages[storage].dtype, 0};
    code_.buffers.emplace_back(storage);
  }
  return known->second;
}

// Reading a table is slow, and worth it only for a few rows, or to keep two elements to a byte.
std::optional<Memory::Table> Frame::packed_table(int storage, bool is_gathered) {
  const Storage& source = storages[storage];
  if (source.kind != Storage::Kind::Constant || (!is_gathered && bit_width(source.dtype) != 4))
    return std::nullopt;
  const auto found = tables.find(identity_of(source.constant));
  if (found == tables.end()) {
    wants_table.insert(storage);
    return std::nullopt;
  }
  const PackedTable& table = found->second;
  return Table{table.keeps_order(), [this, &table](const Size& offset, const Lanes& lanes) {
                 const Pointer start = weight(table.weight, table.layout.dtype);
                 return lanes.width > 1 ? read_nibbles(start, offset, lanes.width)
                                        : read_element(table, start, offset);
               }};
}

Pointer Frame::weight(PackedWeight packed, DType dtype) {
  const auto [known, is_new] = weights_.try_emplace(packed.key);
  if (is_new) {
    known->second = builder.add_buffer();
    code_.buffers.emplace_back(std::move(packed));
  }
  return {&builder, known->second, dtype, 0};
}

Pointer Frame::scratch(DType dtype, const Size& count) {
  const Pointer start{&builder, Builder::scratch(), dtype,
                      floor_div(code_.scratch_bytes, byte_width(dtype))};
  const int spare_lanes = target.vector_bytes / 4;
  code_.scratch_bytes +=
      round_up((count + spare_lanes) * byte_width(dtype), target.cache_line_bytes);
  return settle(start);
}

Point Frame::point(const Formula& formula) { return {builder, formula, *this}; }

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

}  // namespace gw::codegen
