// Element types, numbered as ONNX numbers them.
#pragma once

#include <cstdint>
#include <optional>
#include <string_view>

namespace gw {

enum class DType : uint8_t {
  F32 = 1,
  U8 = 2,
  I8 = 3,
  U16 = 4,
  I16 = 5,
  I32 = 6,
  I64 = 7,
  Bool = 9,
  F16 = 10,
  F64 = 11,
  U32 = 12,
  U64 = 13,
  BF16 = 16,
  F8E4M3FN = 17,
  F8E4M3FNUZ = 18,
  F8E5M2 = 19,
  F8E5M2FNUZ = 20,
  U4 = 21,
  I4 = 22,
  U2 = 25,
  I2 = 26,
};

// A narrower element takes the low bits of a byte, as in ml_dtypes. Only packed weights hold two.
int byte_width(DType type);
int bit_width(DType type);
bool is_float(DType type);
bool is_signed_integer(DType type);
// Signed or unsigned, but not bool.
bool is_integer(DType type);
// The type in which kernels compute with elements of a type.
DType compute_type(DType type);
// u32 for f32 and u64 for f64, and the other way round. Other types have no such partner.
std::optional<DType> partner_in_bits(DType type);
// 8-bit floats and integers of 2 or 4 bits, which can be moved and cast but take no arithmetic.
bool is_only_stored(DType type);

// The text form's spelling, such as "f32".
std::string_view to_string(DType type);
// NumPy's spelling, such as "float32", which messages use.
std::string_view long_name(DType type);

// Takes either spelling.
std::optional<DType> parse_dtype(std::string_view name);
std::optional<DType> dtype_from_number(int number);

}  // namespace gw
