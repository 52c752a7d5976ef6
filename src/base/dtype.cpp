#include "base/dtype.h"

#include <array>

#include "base/error.h"

namespace gw {
namespace {

enum class Family { Float, Signed, Unsigned, Bool };

struct Description {
  DType type;
  Family family;
  int bits;
  std::string_view name;
  std::string_view long_name;
};

constexpr std::array<Description, 21> descriptions{{
    {DType::F32, Family::Float, 32, "f32", "float32"},
    {DType::I64, Family::Signed, 64, "i64", "int64"},
    {DType::Bool, Family::Bool, 8, "bool", "bool"},
    {DType::I32, Family::Signed, 32, "i32", "int32"},
    {DType::F64, Family::Float, 64, "f64", "float64"},
    {DType::F16, Family::Float, 16, "f16", "float16"},
    {DType::BF16, Family::Float, 16, "bf16", "bfloat16"},
    {DType::I8, Family::Signed, 8, "i8", "int8"},
    {DType::I16, Family::Signed, 16, "i16", "int16"},
    {DType::U8, Family::Unsigned, 8, "u8", "uint8"},
    {DType::U16, Family::Unsigned, 16, "u16", "uint16"},
    {DType::U32, Family::Unsigned, 32, "u32", "uint32"},
    {DType::U64, Family::Unsigned, 64, "u64", "uint64"},
    {DType::F8E4M3FN, Family::Float, 8, "f8e4m3fn", "float8_e4m3fn"},
    {DType::F8E4M3FNUZ, Family::Float, 8, "f8e4m3fnuz", "float8_e4m3fnuz"},
    {DType::F8E5M2, Family::Float, 8, "f8e5m2", "float8_e5m2"},
    {DType::F8E5M2FNUZ, Family::Float, 8, "f8e5m2fnuz", "float8_e5m2fnuz"},
    {DType::U4, Family::Unsigned, 4, "u4", "uint4"},
    {DType::I4, Family::Signed, 4, "i4", "int4"},
    {DType::U2, Family::Unsigned, 2, "u2", "uint2"},
    {DType::I2, Family::Signed, 2, "i2", "int2"},
}};

const Description& describe(DType type) {
  for (const Description& description : descriptions) {
    if (description.type == type) return description;
  }
  fail_internally("unknown element type {}", static_cast<int>(type));
}

}  // namespace

int byte_width(DType type) { return (bit_width(type) + 7) / 8; }
int bit_width(DType type) { return describe(type).bits; }
bool is_float(DType type) { return describe(type).family == Family::Float; }
bool is_signed_integer(DType type) { return describe(type).family == Family::Signed; }
bool is_integer(DType type) { return type != DType::Bool && !is_float(type); }

std::optional<DType> partner_in_bits(DType type) {
  switch (type) {
    case DType::F32: return DType::U32;
    case DType::U32: return DType::F32;
    case DType::F64: return DType::U64;
    case DType::U64: return DType::F64;
    default: return std::nullopt;
  }
}

DType compute_type(DType type) {
  if (bit_width(type) < 8) return is_signed_integer(type) ? DType::I8 : DType::U8;
  return is_float(type) && bit_width(type) < 32 ? DType::F32 : type;
}

bool is_only_stored(DType type) { return bit_width(type) <= 8 && compute_type(type) != type; }

std::string_view to_string(DType type) { return describe(type).name; }
std::string_view long_name(DType type) { return describe(type).long_name; }

std::optional<DType> parse_dtype(std::string_view name) {
  for (const Description& description : descriptions) {
    if (description.name == name || description.long_name == name) return description.type;
  }
  return std::nullopt;
}

std::optional<DType> dtype_from_number(int number) {
  for (const Description& description : descriptions) {
    if (static_cast<int>(description.type) == number) return description.type;
  }
  return std::nullopt;
}

}  // namespace gw
