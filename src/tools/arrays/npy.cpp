#include "tools/arrays/npy.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <charconv>
#include <cstring>
#include <optional>

#include "base/checked.h"
#include "base/error.h"
#include "tools/arrays/strided.h"

namespace gw {
namespace {

constexpr std::string_view magic = "\x93NUMPY";

constexpr std::array<std::pair<DType, std::string_view>, 13> type_codes{{
    {DType::F16, "f2"},
    {DType::F32, "f4"},
    {DType::F64, "f8"},
    {DType::BF16, "V2"},
    {DType::I8, "i1"},
    {DType::I16, "i2"},
    {DType::I32, "i4"},
    {DType::I64, "i8"},
    {DType::U8, "u1"},
    {DType::U16, "u2"},
    {DType::U32, "u4"},
    {DType::U64, "u8"},
    {DType::Bool, "b1"},
}};

struct Header {
  std::optional<DType> dtype;
  bool big_endian = false;
  bool fortran_order = false;
  std::optional<Dims> dims;
};

std::string_view as_text(std::span<const std::byte> bytes) {
  return {reinterpret_cast<const char*>(bytes.data()), bytes.size()};
}

// Reads a Python dictionary such as {'descr': '<f4', 'fortran_order': False, 'shape': (2, 3), }.
class HeaderParser {
 public:
  explicit HeaderParser(std::string_view text) : rest_(text) {}

  Header parse() && {
    expect("{");
    while (!accept("}")) {
      const std::string_view key = quoted();
      expect(":");
      parse_value(key);
      accept(",");
    }
    if (!header_.dtype || !header_.dims) fail("the .npy header lacks the type or the shape");
    return header_;
  }

 private:
  void parse_value(std::string_view key) {
    if (key == "descr") {
      if (accept("[")) fail("expected an array of numbers, but found an array of records");
      set_type(quoted());
    } else if (key == "fortran_order") {
      header_.fortran_order = accept("True");
      if (!header_.fortran_order) expect("False");
    } else if (key == "shape") {
      header_.dims = tuple();
    } else {
      fail("the .npy header has the unknown key '{}'", key);
    }
  }

  void set_type(std::string_view description) {
    header_.big_endian = description.starts_with('>');
    const size_t start = std::min(description.find_first_not_of("<>|="), description.size());
    for (const auto& [dtype, code] : type_codes) {
      if (code == description.substr(start)) header_.dtype = dtype;
    }
    if (!header_.dtype) {
      fail("expected floats, integers or bools, but found the NumPy type '{}'", description);
    }
  }

  Dims tuple() {
    Dims dims;
    expect("(");
    while (!accept(")")) {
      const auto [end, error] =
          std::from_chars(rest_.data(), rest_.data() + rest_.size(), dims.emplace_back());
      if (error != std::errc()) refuse("a size");
      rest_.remove_prefix(end - rest_.data());
      accept("L");  // As Python 2 wrote long integers.
      accept(",");
    }
    return dims;
  }

  std::string_view quoted() {
    const char quote = accept("\"") ? '"' : '\'';
    if (quote == '\'') expect("'");
    const size_t end = rest_.find(quote);
    if (end == std::string_view::npos) refuse("a closing quote");
    const std::string_view text = rest_.substr(0, end);
    rest_.remove_prefix(end + 1);
    return text;
  }

  bool accept(std::string_view token) {
    rest_.remove_prefix(std::min(rest_.find_first_not_of(" \t\r\n"), rest_.size()));
    if (!rest_.starts_with(token)) return false;
    rest_.remove_prefix(token.size());
    return true;
  }

  void expect(std::string_view token) {
    if (!accept(token)) refuse(token);
  }

  [[noreturn]] void refuse(std::string_view expected) const {
    fail("the .npy header is malformed: expected {} at \"{}\"", expected, rest_.substr(0, 20));
  }

  std::string_view rest_;
  Header header_;
};

std::span<const std::byte> take(std::span<const std::byte>& bytes, size_t count) {
  if (count > bytes.size()) {
    fail("the array is truncated: expected {} more bytes, but found {}", count, bytes.size());
  }
  return std::exchange(bytes, bytes.subspan(count)).first(count);
}

Tensor row_major_copy(const Header& header, std::span<const std::byte> elements) {
  const Dims& dims = *header.dims;
  if (!header.fortran_order || elements.empty()) {
    Tensor tensor(*header.dtype, dims);
    std::ranges::copy(elements, tensor.mutable_data());
    return tensor;
  }
  Dims strides(dims.size(), 1);
  for (size_t axis = 1; axis < dims.size(); ++axis) {
    strides[axis] = strides[axis - 1] * dims[axis - 1];
  }
  return copy_strided(*header.dtype, dims, elements.data(), strides);
}

}  // namespace

bool has_npy_magic(std::span<const std::byte> bytes) { return as_text(bytes).starts_with(magic); }

Tensor decode_npy(std::span<const std::byte> bytes) {
  if (!has_npy_magic(bytes)) fail("expected a .npy array, but this doesn't start like one");
  const auto version = static_cast<int>(take(bytes, magic.size() + 2)[magic.size()]);
  if (version < 1 || version > 3) fail("expected .npy version 1, 2 or 3, but found {}", version);
  uint32_t header_bytes = 0;
  const auto length_field = take(bytes, version == 1 ? 2 : 4);
  std::memcpy(&header_bytes, length_field.data(), length_field.size());
  const Header header = HeaderParser(as_text(take(bytes, header_bytes))).parse();

  const int width = byte_width(*header.dtype);
  Tensor tensor =
      row_major_copy(header, take(bytes, checked_mul(element_count(*header.dims), width)));
  for (size_t at = 0; header.big_endian && at < tensor.byte_size(); at += width) {
    std::reverse(tensor.mutable_data() + at, tensor.mutable_data() + at + width);
  }
  return tensor;
}

std::string encode_npy(const Tensor& tensor) {
  constexpr size_t prefix_bytes = magic.size() + 4;
  const auto* type =
      std::ranges::find(type_codes, tensor.dtype(), [](auto entry) { return entry.first; });
  if (type == type_codes.end()) {
    fail("NumPy's files can't hold {} elements", long_name(tensor.dtype()));
  }
  std::string header =
      fmt::format("{{'descr': '{}{}', 'fortran_order': False, 'shape': ({}{}), }}",
                  byte_width(tensor.dtype()) == 1 ? '|' : '<', type->second,
                  fmt::join(tensor.dims(), ", "), tensor.dims().size() == 1 ? "," : "");
  header.append(63 - (prefix_bytes + header.size()) % 64, ' ') += '\n';
  std::string file(magic);
  file += {1, 0, static_cast<char>(header.size()), static_cast<char>(header.size() >> 8)};
  file += header;
  file += as_text({tensor.data(), tensor.byte_size()});
  return file;
}

}  // namespace gw
