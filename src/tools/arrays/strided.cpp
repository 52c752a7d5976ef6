#include "tools/arrays/strided.h"

#include <cstring>

namespace gw {
namespace {

// Gives `copy` each element's offset in the dense tensor and in the strided one, in bytes.
template <typename Copy>
void for_each_element(const Tensor& dense, const Dims& strides, const Copy& copy) {
  const Dims& dims = dense.dims();
  const int64_t width = byte_width(dense.dtype());
  const int64_t count = dense.count();
  Dims index(dims.size());
  int64_t strided = 0;
  for (int64_t element = 0; element < count; ++element) {
    copy(element * width, strided * width, width);
    for (size_t axis = dims.size(); axis-- > 0;) {
      strided += strides[axis];
      if (++index[axis] < dims[axis]) break;
      strided -= strides[axis] * dims[axis];
      index[axis] = 0;
    }
  }
}

}  // namespace

Tensor copy_strided(DType dtype, const Dims& dims, const std::byte* data, const Dims& strides) {
  Tensor result(dtype, dims);
  for_each_element(result, strides, [&](int64_t dense, int64_t strided, int64_t width) {
    std::memcpy(result.mutable_data() + dense, data + strided, width);
  });
  return result;
}

void write_strided(const Tensor& tensor, std::byte* data, const Dims& strides) {
  for_each_element(tensor, strides, [&](int64_t dense, int64_t strided, int64_t width) {
    std::memcpy(data + strided, tensor.data() + dense, width);
  });
}

}  // namespace gw
