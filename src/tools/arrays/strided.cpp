#include "tools/arrays/strided.h"

#include <cstring>

namespace gw {

Tensor copy_strided(DType dtype, const Dims& dims, const std::byte* data, const Dims& strides) {
  Tensor result(dtype, dims);
  const int64_t width = byte_width(dtype);
  Dims index(dims.size());
  int64_t source = 0;
  for (int64_t element = 0; element < result.count(); ++element) {
    std::memcpy(result.mutable_data() + element * width, data + source * width, width);
    for (size_t axis = dims.size(); axis-- > 0;) {
      source += strides[axis];
      if (++index[axis] < dims[axis]) break;
      source -= strides[axis] * dims[axis];
      index[axis] = 0;
    }
  }
  return result;
}

}  // namespace gw
