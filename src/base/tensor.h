// A dense row-major array. Copies share their elements.
#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <span>
#include <vector>

#include "base/dtype.h"

namespace gw {

using Dims = std::vector<int64_t>;

// Throws Error on a negative size or on overflow.
int64_t element_count(std::span<const int64_t> dims);

// The nearest value of a float type, ties to even.
double round_to(DType type, double value);

class Tensor {
 public:
  Tensor() = default;
  // Zeroed, and aligned to a cache line.
  Tensor(DType dtype, Dims dims);
  // A view of memory that `owner` keeps alive. `data` must be aligned to its element type.
  Tensor(DType dtype, Dims dims, const void* data, std::shared_ptr<const void> owner);

  static Tensor from_doubles(DType dtype, Dims dims, std::span<const double> values);
  static Tensor from_integers(DType dtype, Dims dims, std::span<const int64_t> values);

  DType dtype() const { return dtype_; }
  const Dims& dims() const { return dims_; }
  int64_t count() const { return count_; }
  size_t byte_size() const { return static_cast<size_t>(count_) * byte_width(dtype_); }
  const std::byte* data() const { return data_; }
  // Write only to a tensor that you made: a view may be of read-only memory.
  std::byte* mutable_data() { return data_; }

  template <typename Element>
  std::span<const Element> elements() const {
    return {reinterpret_cast<const Element*>(data_), static_cast<size_t>(count_)};
  }
  template <typename Element>
  std::span<Element> mutable_elements() {
    return {reinterpret_cast<Element*>(data_), static_cast<size_t>(count_)};
  }

  // Access by flat index, converting as a cast does: floats become integers by truncation, with
  // saturation and NaN as 0, integers wrap, and anything but 0 is true. u64 keeps its bits.
  double double_at(int64_t index) const;
  int64_t integer_at(int64_t index) const;
  void set_double(int64_t index, double value);
  void set_integer(int64_t index, int64_t value);

  // The same elements under other dims.
  Tensor reshaped(Dims dims) const;

  // The same type, dims and bits.
  bool operator==(const Tensor& other) const;

 private:
  DType dtype_ = DType::F32;
  Dims dims_ = Dims(1, 0);
  int64_t count_ = 0;
  std::byte* data_ = nullptr;
  std::shared_ptr<const void> owner_;
};

}  // namespace gw
