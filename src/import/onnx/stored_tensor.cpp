#include "import/onnx/stored_tensor.h"

#include <schema.pb.h>
#include <unistd.h>

#include <array>
#include <charconv>
#include <cstring>

#include "base/checked.h"
#include "base/error.h"
#include "import/common/context.h"
#include "import/onnx/import.h"

namespace gw::onnx {
namespace {

using Message = std::shared_ptr<const schema::Tensor>;

struct ElementType {
  std::string_view name;
  int bits;
};

// By ONNX's number. Strings have no fixed width.
constexpr auto element_types = std::to_array<ElementType>({
    {"undefined", 0},      {"float32", 32},     {"uint8", 8},          {"int8", 8},
    {"uint16", 16},        {"int16", 16},       {"int32", 32},         {"int64", 64},
    {"string", 0},         {"bool", 8},         {"float16", 16},       {"float64", 64},
    {"uint32", 32},        {"uint64", 64},      {"complex64", 64},     {"complex128", 128},
    {"bfloat16", 16},      {"float8e4m3fn", 8}, {"float8e4m3fnuz", 8}, {"float8e5m2", 8},
    {"float8e5m2fnuz", 8}, {"uint4", 4},        {"int4", 4},           {"float4e2m1", 4},
    {"float8e8m0", 8},     {"uint2", 2},        {"int2", 2},           {"float6e2m3", 6},
    {"float6e3m2", 6},
});

constexpr int external_location = 1;

bool is_listed(int64_t number) { return number >= 0 && number < std::ssize(element_types); }

int64_t byte_size(const schema::Tensor& message) {
  const int bits = is_listed(message.data_type()) ? element_types[message.data_type()].bits : 0;
  const Dims dims(message.dims().begin(), message.dims().end());
  return ceil_divide(checked_mul(element_count(dims), bits), 8);
}

void expect_amount(int64_t expected, size_t found, std::string_view unit) {
  if (found != expected) fail("its sizes need {} {}, but it holds {}", expected, unit, found);
}

size_t parse_amount(const schema::Entry& entry) {
  size_t amount = 0;
  const std::string& text = entry.value();
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), amount);
  if (error != std::errc() || end != text.data() + text.size()) {
    fail("expected a number as its external data's {}, but found '{}'", entry.key(), text);
  }
  return amount;
}

// Copying from the mapping would leave the bytes resident twice.
void read_into(Tensor& tensor, const MappedFile& file, size_t offset) {
  for (size_t done = 0; done < tensor.byte_size();) {
    const ssize_t count = pread(file.descriptor(), tensor.mutable_data() + done,
                                tensor.byte_size() - done, static_cast<off_t>(offset + done));
    if (count <= 0) fail("can't read its external data");
    done += count;
  }
}

Tensor load_external(const schema::Tensor& message, DType dtype, Dims dims, ExternalData& files) {
  const int64_t length = byte_size(message);
  std::string location;
  size_t offset = 0;
  for (const schema::Entry& entry : message.external_data()) {
    if (entry.key() == "location") location = entry.value();
    if (entry.key() == "offset") offset = parse_amount(entry);
    if (entry.key() == "length") expect_amount(length, parse_amount(entry), "bytes");
  }
  if (location.empty()) fail("its data is external, but it names no file");
  const auto file = files.open(location);
  const size_t available = file->bytes().size();
  if (offset > available || length > available - offset) {
    fail("it needs {} bytes at offset {} of '{}', which has only {}", length, offset, location,
         available);
  }
  if (offset % byte_width(dtype) == 0) {
    return {dtype, std::move(dims), file->bytes().data() + offset, file};
  }
  Tensor tensor(dtype, std::move(dims));
  read_into(tensor, *file, offset);
  return tensor;
}

// Narrow types are stored one to a wider integer, whose low bytes they are.
template <typename Field>
Tensor load_field(const Message& message, const Field& field, DType dtype, Dims dims) {
  expect_amount(element_count(dims), field.size(), "elements");
  const size_t width = byte_width(dtype);
  if (width == sizeof(typename Field::value_type) && !field.empty()) {
    return {dtype, std::move(dims), field.data(), message};
  }
  Tensor tensor(dtype, std::move(dims));
  for (int i = 0; i < field.size(); ++i) {
    std::memcpy(tensor.mutable_data() + i * width, &field[i], width);
  }
  return tensor;
}

Tensor load_as(const Message& message, DType dtype, const Dims& dims, ExternalData& files) {
  if (message->data_location() == external_location) {
    return load_external(*message, dtype, dims, files);
  }
  if (const std::string& raw = message->raw_data(); !raw.empty()) {
    expect_amount(byte_size(*message), raw.size(), "bytes");
    if (reinterpret_cast<uintptr_t>(raw.data()) % byte_width(dtype) == 0) {
      return {dtype, dims, raw.data(), message};
    }
    Tensor tensor(dtype, dims);
    std::memcpy(tensor.mutable_data(), raw.data(), raw.size());
    return tensor;
  }
  switch (dtype) {
    case DType::F32: return load_field(message, message->float_data(), dtype, dims);
    case DType::F64: return load_field(message, message->double_data(), dtype, dims);
    case DType::I64: return load_field(message, message->int64_data(), dtype, dims);
    case DType::U32:
    case DType::U64: return load_field(message, message->uint64_data(), dtype, dims);
    default: return load_field(message, message->int32_data(), dtype, dims);
  }
}

Tensor load(const Message& message, ExternalData& files) {
  const std::optional<DType> dtype = dtype_from_number(message->data_type());
  if (!dtype)
    fail_unsupported("{} elements aren't supported", element_type_name(message->data_type()));
  const Dims dims(message->dims().begin(), message->dims().end());
  if (bit_width(*dtype) >= 8) return load_as(message, *dtype, dims, files);
  return unpack_codes(load_as(message, DType::U8, {byte_size(*message)}, files), bit_width(*dtype),
                      *dtype, dims);
}

// Each value has one index into the flat tensor, or one for each axis.
Tensor densified(const Tensor& values, const Tensor& indices, const Dims& dims) {
  Tensor dense(values.dtype(), dims);
  const Dims extents = indices.dims().size() == 1 ? Dims{dense.count()} : dims;
  expect_amount(checked_mul(values.count(), std::ssize(extents)), indices.count(), "indices");
  const size_t width = byte_width(values.dtype());
  for (int64_t value = 0, next = 0; value < values.count(); ++value) {
    int64_t place = 0;
    for (const int64_t extent : extents) {
      const int64_t index = indices.integer_at(next++);
      if (index < 0 || index >= extent) {
        fail("its index {} is out of range for a size of {}", index, extent);
      }
      place = place * extent + index;
    }
    std::memcpy(dense.mutable_data() + place * width, values.data() + value * width, width);
  }
  return dense;
}

}  // namespace

Tensor unpack_codes(const Tensor& bytes, int bits, DType dtype, Dims dims) {
  Tensor result(dtype, std::move(dims));
  const std::span<const uint8_t> packed = bytes.elements<uint8_t>();
  const std::span<uint8_t> elements = result.mutable_elements<uint8_t>();
  ensure(elements.size() * bits <= 8 * packed.size(), "too few bytes to unpack");
  for (size_t i = 0; i < elements.size(); ++i) {
    elements[i] = packed[i * bits / 8] >> (i * bits % 8) & ((1 << bits) - 1);
  }
  return result;
}

std::string element_type_name(int64_t number) {
  if (const auto dtype =
          is_listed(number) ? dtype_from_number(static_cast<int>(number)) : std::nullopt) {
    return std::string(long_name(*dtype));
  }
  return is_listed(number) ? std::string(element_types[number].name)
                           : fmt::format("type {}", number);
}

StoredTensor take_tensor(schema::Tensor& message, std::shared_ptr<ExternalData> files) {
  const std::string context =
      message.name().empty() ? "an unnamed tensor" : fmt::format("tensor '{}'", message.name());
  const int64_t bytes = within(context, [&] { return byte_size(message); });
  Message owner = std::make_shared<const schema::Tensor>(std::move(message));
  return {bytes, [context, owner = std::move(owner), files = std::move(files)] {
            return within(context, [&] { return load(owner, *files); });
          }};
}

StoredTensor take_tensor(schema::SparseTensor& message,
                         const std::shared_ptr<ExternalData>& files) {
  const std::string context = fmt::format("sparse tensor '{}'", message.values().name());
  const StoredTensor values = take_tensor(*message.mutable_values(), files);
  const StoredTensor indices = take_tensor(*message.mutable_indices(), files);
  const Dims dims(message.dims().begin(), message.dims().end());
  return {values.byte_size, [=] {
            return within(context, [&] { return densified(values.load(), indices.load(), dims); });
          }};
}

}  // namespace gw::onnx

namespace gw {

Tensor read_onnx_tensor(const std::filesystem::path& path) {
  const MappedFile file(path);
  return within(path.string(), [&] {
    onnx::schema::Tensor message;
    if (!message.ParseFromFileDescriptor(file.descriptor()) || message.data_type() == 0) {
      fail("expected an ONNX tensor (a TensorProto), but found something else");
    }
    return onnx::take_tensor(message, std::make_shared<onnx::ExternalData>(path)).load();
  });
}

}  // namespace gw
