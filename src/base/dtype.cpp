#include "base/dtype.h"

#include <array>

#include "base/error.h"

namespace gw {
namespace {

enum class Family { Float, Signed, Unsigned, Bool };

struct Description {
  DType type;
  Family family;
  int bytes;
  std::string_view name;
  std::string_view long_name;
};

constexpr std::array<Description, 13> descriptions{{
    {DType::F32, Family::Float, 4, "f32", "float32"},
    {DType::I64, Family::Signed, 8, "i64", "int64"},
    {DType::Bool, Family::Bool, 1, "bool", "bool"},
    {DType::I32, Family::Signed, 4, "i32", "int32"},
    {DType::F64, Family::Float, 8, "f64", "float64"},
    {DType::F16, Family::Float, 2, "f16", "float16"},
    {DType::BF16, Family::Float, 2, "bf16", "bfloat16"},
    {DType::I8, Family::Signed, 1, "i8", "int8"},
    {DType::I16, Family::Signed, 2, "i16", "int16"},
    {DType::U8, Family::Unsigned, 1, "u8", "uint8"},
    {DType::U16, Family::Unsigned, 2, "u16", "uint16"},
    {DType::U32, Family::Unsigned, 4, "u32", "uint32"},
    {DType::U64, Family::Unsigned, 8, "u64", "uint64"},
}};

const Description& describe(DType type) {
  for (const Description& description : descriptions) {
    if (description.type == type) return description;
  }
  fail_internally("unknown element type {}", static_cast<int>(type));
}

}  // namespace

int byte_width(DType type) { return describe(type).bytes; }
bool is_float(DType type) { return describe(type).family == Family::Float; }
bool is_signed_integer(DType type) { return describe(type).family == Family::Signed; }
bool is_integer(DType type) { return type != DType::Bool && !is_float(type); }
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
