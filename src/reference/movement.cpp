// The ops that move elements without computing.
#include <algorithm>
#include <cstring>

#include "base/error.h"
#include "reference/lanes.h"
#include "reference/ops.h"

namespace gw::reference {
namespace {

template <size_t Width>
void copy_runs(const Dims& dims, const std::byte* source, const Layout& from, std::byte* target,
               const Layout& to) {
  for_each_run(dims, from, to, [source, target](Run run) {
    for (int64_t i = 0; i < run.length; ++i) {
      std::memcpy(target + (run.to + i * run.to_step) * Width,
                  source + (run.from + i * run.from_step) * Width, Width);
    }
  });
}

void copy(const Dims& dims, const Tensor& source, const Layout& from, Tensor& target,
          const Layout& to) {
  const int width = byte_width(source.dtype());
  const auto copy_typed = width == 1   ? copy_runs<1>
                          : width == 2 ? copy_runs<2>
                          : width == 4 ? copy_runs<4>
                                       : copy_runs<8>;
  copy_typed(dims, source.data(), from, target.mutable_data(), to);
}

Tensor read(const Tensor& source, const Layout& from, const Dims& dims) {
  Tensor result(source.dtype(), dims);
  copy(dims, source, from, result, dense(dims));
  return result;
}

// Writes `part` into `whole`, with its first element at `corner`.
void place(const Tensor& part, const Dims& corner, Tensor& whole) {
  Layout to = dense(whole.dims());
  for (size_t axis = 0; axis < corner.size(); ++axis) to.offset += corner[axis] * to.strides[axis];
  copy(part.dims(), convert(part, whole.dtype()), dense(part.dims()), whole, to);
}

// Operands differ only where some floats have been widened.
DType common_dtype(Operands operands) {
  const DType first = operands[0].dtype();
  return std::ranges::count(operands, first, &Tensor::dtype) == operands.size() ? first
                                                                                : DType::F64;
}

int64_t checked_index(const Tensor& indices, int64_t position, int64_t extent) {
  const int64_t index = indices.integer_at(position);
  const bool is_huge = index < 0 && indices.dtype() == DType::U64;
  if (is_huge || index < -extent || index >= extent) {
    fail("the index {} is out of range for an axis of size {}",
         is_huge ? std::to_string(static_cast<uint64_t>(index)) : std::to_string(index), extent);
  }
  return index < 0 ? index + extent : index;
}

}  // namespace

Tensor transposed(const Tensor& operand, const Axes& perm, const Dims& dims) {
  const Dims strides = dense(operand.dims()).strides;
  Layout from;
  for (const int axis : perm) from.strides.push_back(strides[axis]);
  return read(operand, from, dims);
}

Tensor repeated(const Tensor& operand, const Dims& dims) {
  return read(operand, repeating(operand.dims()), dims);
}

Tensor sliced(const Tensor& operand, const Dims& starts, const Dims& steps, const Dims& dims) {
  if (element_count(dims) == 0) return {operand.dtype(), dims};
  Layout from = dense(operand.dims());
  for (size_t axis = 0; axis < dims.size(); ++axis) {
    from.offset += starts[axis] * from.strides[axis];
    // A step that is never taken may be too large to multiply.
    if (dims[axis] > 1) from.strides[axis] *= steps[axis];
  }
  return read(operand, from, dims);
}

Tensor padded(Operands operands, const Dims& before, const Dims& dims) {
  Tensor result =
      read(convert(operands[1], common_dtype(operands)), {0, Dims(dims.size(), 0)}, dims);
  place(operands[0], before, result);
  return result;
}

Tensor concatenated(Operands operands, int axis, const Dims& dims) {
  Tensor result(common_dtype(operands), dims);
  Dims corner(dims.size(), 0);
  for (const Tensor& operand : operands) {
    place(operand, corner, result);
    corner[axis] += operand.dims()[axis];
  }
  return result;
}

Dims indexed_rows(Operands indices, std::span<const int64_t> extents) {
  Dims rows(indices[0].count(), 0);
  for (size_t k = 0; k < indices.size(); ++k) {
    for (int64_t i = 0; i < std::ssize(rows); ++i) {
      rows[i] = rows[i] * extents[k] + checked_index(indices[k], i, extents[k]);
    }
  }
  return rows;
}

Tensor gathered(Operands operands, int axis, const Dims& dims) {
  const Tensor& data = operands[0];
  const Operands indices = operands.subspan(1);
  const std::span<const int64_t> data_dims = data.dims();
  const std::span<const int64_t> extents = data_dims.subspan(axis, indices.size());
  Tensor result(data.dtype(), dims);
  if (result.count() == 0) return result;

  const Dims rows = indexed_rows(indices, extents);
  const int64_t row_bytes =
      element_count(data_dims.subspan(axis + indices.size())) * byte_width(data.dtype());
  const int64_t block_bytes = element_count(extents) * row_bytes;
  std::byte* target = result.mutable_data();
  for (int64_t block = 0; block < element_count(data_dims.first(axis)); ++block) {
    for (const int64_t row : rows) {
      target = std::copy_n(data.data() + block * block_bytes + row * row_bytes, row_bytes, target);
    }
  }
  return result;
}

}  // namespace gw::reference
