#include "base/tensor.h"

#include <algorithm>
#include <cmath>
#include <cstdlib>
#include <cstring>
#include <limits>
#include <type_traits>

#include "base/checked.h"
#include "base/error.h"
#include "base/float_format.h"

namespace gw {
namespace {

constexpr size_t alignment = 64;

template <DType Type>
struct NarrowFloat {
  static constexpr FloatFormat format = float_format(Type);
  std::conditional_t<format.bits == 8, uint8_t, uint16_t> bits;

  explicit NarrowFloat(double value) : bits(format.encode(value)) {}
  explicit NarrowFloat(int64_t value) : NarrowFloat(static_cast<double>(value)) {}
  explicit operator double() const { return format.decode(bits); }
};

template <typename Integer>
Integer saturate(double value) {
  using Limits = std::numeric_limits<Integer>;
  if (std::isnan(value)) return 0;
  if (value <= static_cast<double>(Limits::min())) return Limits::min();
  if (value >= static_cast<double>(Limits::max())) return Limits::max();
  return static_cast<Integer>(value);
}

// The integers from `Least` to `Most`. The byte's other bits are written as 0, and never read.
template <int Least, int Most>
struct NarrowInteger {
  static constexpr int mask = Most - Least;
  uint8_t bits;

  explicit NarrowInteger(int64_t value) : bits(value & mask) {}
  explicit NarrowInteger(double value)
      : NarrowInteger(std::clamp<int64_t>(saturate<int64_t>(value), Least, Most)) {}
  explicit operator double() const { return ((bits - Least) & mask) + Least; }
};

// Calls `function` with `data` as a pointer to its element type. Bools are read as bytes.
template <typename Function>
auto with_elements(DType type, std::byte* data, const Function& function) {
  switch (type) {
    case DType::F32: return function(reinterpret_cast<float*>(data));
    case DType::F64: return function(reinterpret_cast<double*>(data));
    case DType::F16: return function(reinterpret_cast<NarrowFloat<DType::F16>*>(data));
    case DType::BF16: return function(reinterpret_cast<NarrowFloat<DType::BF16>*>(data));
    case DType::F8E4M3FN: return function(reinterpret_cast<NarrowFloat<DType::F8E4M3FN>*>(data));
    case DType::F8E4M3FNUZ:
      return function(reinterpret_cast<NarrowFloat<DType::F8E4M3FNUZ>*>(data));
    case DType::F8E5M2: return function(reinterpret_cast<NarrowFloat<DType::F8E5M2>*>(data));
    case DType::F8E5M2FNUZ:
      return function(reinterpret_cast<NarrowFloat<DType::F8E5M2FNUZ>*>(data));
    case DType::I4: return function(reinterpret_cast<NarrowInteger<-8, 7>*>(data));
    case DType::U4: return function(reinterpret_cast<NarrowInteger<0, 15>*>(data));
    case DType::I2: return function(reinterpret_cast<NarrowInteger<-2, 1>*>(data));
    case DType::U2: return function(reinterpret_cast<NarrowInteger<0, 3>*>(data));
    case DType::I8: return function(reinterpret_cast<int8_t*>(data));
    case DType::I16: return function(reinterpret_cast<int16_t*>(data));
    case DType::I32: return function(reinterpret_cast<int32_t*>(data));
    case DType::I64: return function(reinterpret_cast<int64_t*>(data));
    case DType::Bool:
    case DType::U8: return function(reinterpret_cast<uint8_t*>(data));
    case DType::U16: return function(reinterpret_cast<uint16_t*>(data));
    case DType::U32: return function(reinterpret_cast<uint32_t*>(data));
    case DType::U64: return function(reinterpret_cast<uint64_t*>(data));
  }
  fail_internally("unknown element type");
}

}  // namespace

int64_t element_count(std::span<const int64_t> dims) {
  int64_t count = 1;
  for (const int64_t dim : dims) {
    if (dim < 0) fail("a tensor can't have the size {}", dim);
    count = checked_mul(count, dim);
  }
  return count;
}

double round_to(DType type, double value) {
  if (type == DType::F32) return static_cast<float>(value);
  if (type == DType::F64 || !is_float(type)) return value;
  const FloatFormat format = float_format(type);
  return format.decode(format.encode(value));
}

Tensor::Tensor(DType dtype, Dims dims)
    : dtype_(dtype), dims_(std::move(dims)), count_(element_count(dims_)) {
  const auto bytes = static_cast<size_t>(checked_mul(count_, byte_width(dtype)));
  size_t space = bytes + alignment;
  void* block = std::calloc(space, 1);
  if (!block) fail("there is not enough memory for a tensor of {} bytes", bytes);
  owner_ = std::shared_ptr<void>(block, std::free);
  data_ = static_cast<std::byte*>(std::align(alignment, bytes, block, space));
}

Tensor::Tensor(DType dtype, Dims dims, const void* data, std::shared_ptr<const void> owner)
    : dtype_(dtype),
      dims_(std::move(dims)),
      count_(element_count(dims_)),
      data_(static_cast<std::byte*>(const_cast<void*>(data))),
      owner_(std::move(owner)) {}

Tensor Tensor::from_doubles(DType dtype, Dims dims, std::span<const double> values) {
  Tensor tensor(dtype, std::move(dims));
  ensure(values.size() == tensor.count(), "the values don't fill the tensor");
  for (int64_t i = 0; i < tensor.count(); ++i) tensor.set_double(i, values[i]);
  return tensor;
}

Tensor Tensor::from_integers(DType dtype, Dims dims, std::span<const int64_t> values) {
  Tensor tensor(dtype, std::move(dims));
  ensure(values.size() == tensor.count(), "the values don't fill the tensor");
  for (int64_t i = 0; i < tensor.count(); ++i) tensor.set_integer(i, values[i]);
  return tensor;
}

double Tensor::double_at(int64_t index) const {
  const double value = with_elements(
      dtype_, data_, [&](const auto* elements) { return static_cast<double>(elements[index]); });
  return dtype_ == DType::Bool ? static_cast<double>(value != 0) : value;
}

int64_t Tensor::integer_at(int64_t index) const {
  const int64_t value = with_elements(dtype_, data_, [&]<typename Element>(Element* elements) {
    if constexpr (std::is_integral_v<Element>) {
      return static_cast<int64_t>(elements[index]);
    } else {
      return saturate<int64_t>(static_cast<double>(elements[index]));
    }
  });
  return dtype_ == DType::Bool ? static_cast<int64_t>(value != 0) : value;
}

void Tensor::set_double(int64_t index, double value) {
  if (dtype_ == DType::Bool) value = value != 0 ? 1 : 0;
  with_elements(dtype_, data_, [&]<typename Element>(Element* elements) {
    if constexpr (std::is_integral_v<Element>) {
      elements[index] = saturate<Element>(value);
    } else {
      elements[index] = static_cast<Element>(value);
    }
  });
}

void Tensor::set_integer(int64_t index, int64_t value) {
  if (dtype_ == DType::Bool) value = value != 0 ? 1 : 0;
  with_elements(dtype_, data_, [&]<typename Element>(Element* elements) {
    elements[index] = static_cast<Element>(value);
  });
}

Tensor Tensor::reshaped(Dims dims) const {
  ensure(element_count(dims) == count_, "a reshape changes the number of elements");
  return {dtype_, std::move(dims), data_, owner_};
}

bool Tensor::operator==(const Tensor& other) const {
  return dtype_ == other.dtype_ && dims_ == other.dims_ &&
         (count_ == 0 || data_ == other.data_ || std::memcmp(data_, other.data_, byte_size()) == 0);
}

}  // namespace gw
