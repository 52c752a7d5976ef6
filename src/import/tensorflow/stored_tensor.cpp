#include "import/tensorflow/stored_tensor.h"

#include <graph_def.pb.h>

#include <algorithm>
#include <array>
#include <cstring>
#include <memory>

#include "base/checked.h"
#include "base/error.h"

namespace gw::tensorflow {
namespace {

using Message = std::shared_ptr<const schema::Tensor>;

constexpr auto type_names = std::to_array<std::string_view>(
    {"undefined", "float32", "float64",    "int32",   "uint8",    "int16",   "int8",     "string",
     "complex64", "int64",   "bool",       "qint8",   "quint8",   "qint32",  "bfloat16", "qint16",
     "quint16",   "uint16",  "complex128", "float16", "resource", "variant", "uint32",   "uint64"});

// Narrow types are stored one to a wider integer, whose low bytes they are. No elements at all
// stand for zeros.
template <typename Field>
Tensor load_field(const Field& field, DType dtype, int64_t count) {
  if (field.size() > count) {
    fail("its sizes need {} elements, but it holds {}", count, field.size());
  }
  Tensor tensor(dtype, {std::min<int64_t>(std::max(field.size(), 1), count)});
  const size_t width = byte_width(dtype);
  for (int i = 0; i < field.size(); ++i) {
    std::memcpy(tensor.mutable_data() + i * width, &field[i], width);
  }
  return tensor;
}

Tensor load_content(const Message& message, DType dtype, int64_t count) {
  const std::string& content = message->tensor_content();
  const int64_t needed = checked_mul(count, byte_width(dtype));
  if (content.size() != needed) {
    fail("its sizes need {} bytes, but it holds {}", needed, content.size());
  }
  if (reinterpret_cast<uintptr_t>(content.data()) % byte_width(dtype) == 0) {
    return {dtype, {count}, content.data(), message};
  }
  Tensor tensor(dtype, {count});
  std::memcpy(tensor.mutable_data(), content.data(), content.size());
  return tensor;
}

Tensor load(const Message& message, int64_t count) {
  const DType dtype = to_dtype(element_type(message->dtype()));
  if (!message->tensor_content().empty()) return load_content(message, dtype, count);
  switch (dtype) {
    case DType::F32: return load_field(message->float_val(), dtype, count);
    case DType::F64: return load_field(message->double_val(), dtype, count);
    case DType::F16:
    case DType::BF16: return load_field(message->half_val(), dtype, count);
    case DType::Bool: return load_field(message->bool_val(), dtype, count);
    case DType::I64: return load_field(message->int64_val(), dtype, count);
    case DType::U32: return load_field(message->uint32_val(), dtype, count);
    case DType::U64: return load_field(message->uint64_val(), dtype, count);
    default: return load_field(message->int_val(), dtype, count);
  }
}

}  // namespace

ElementType element_type(int number) {
  const bool is_listed = number >= 0 && number < std::ssize(type_names);
  return {is_listed ? std::string(type_names[number]) : fmt::format("type {}", number)};
}

StatedShape read_shape(const schema::Shape& message) {
  if (message.unknown_rank()) return {};
  Dims dims;
  for (const auto& dim : message.dim()) dims.push_back(dim.size());
  return {dims};
}

StoredTensor take_tensor(schema::Tensor& message) {
  const std::optional<Dims> dims = read_shape(message.tensor_shape()).dims;
  if (!dims) fail("expected a tensor with a shape, but its rank is unknown");
  const int64_t count = element_count(*dims);
  const std::optional<DType> dtype = parse_dtype(element_type(message.dtype()).name);
  Message owner = std::make_shared<const schema::Tensor>(std::move(message));
  return {*dims, dtype ? checked_mul(count, byte_width(*dtype)) : 0,
          [owner = std::move(owner), count] { return load(owner, count); }};
}

}  // namespace gw::tensorflow
