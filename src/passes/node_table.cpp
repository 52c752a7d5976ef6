#include "passes/node_table.h"

#include <string_view>

namespace gw::passes {
namespace {

void mix(size_t& hash, size_t more) { hash = (hash ^ more) * 0x100000001b3 + (hash >> 29); }

// Only samples a large tensor, so that mapped weights stay unread.
size_t hash_of(const Tensor& tensor) {
  constexpr size_t sample = 512;
  const std::string_view bytes(reinterpret_cast<const char*>(tensor.data()), tensor.byte_size());
  const std::hash<std::string_view> hash_bytes;
  if (bytes.size() <= 8 * sample) return hash_bytes(bytes);
  size_t hash = bytes.size();
  for (const size_t start : {size_t{0}, bytes.size() / 2, bytes.size() - sample}) {
    mix(hash, hash_bytes(bytes.substr(start, sample)));
  }
  return hash;
}

size_t hash_of(const Op& op, const std::vector<Value>& operands) {
  size_t hash = std::hash<std::string_view>()(op_name(op));
  for (const Value operand : operands) mix(hash, operand.id());
  for (const Size& size : sizes_in(op)) mix(hash, hash_of(size));
  if (const auto* constant = std::get_if<Constant>(&op)) mix(hash, hash_of(constant->tensor));
  if (const auto* input = std::get_if<Input>(&op)) mix(hash, std::hash<std::string>()(input->name));
  return hash;
}

}  // namespace

void NodeTable::insert(Value value) {
  by_hash_.emplace(hash_of(value.op(), value.operands()), value);
}

std::optional<Value> NodeTable::find(const Op& op, const std::vector<Value>& operands) const {
  for (auto [entry, end] = by_hash_.equal_range(hash_of(op, operands)); entry != end; ++entry) {
    const Value value = entry->second;
    if (value.operands() == operands && value.op() == op) return value;
  }
  return std::nullopt;
}

}  // namespace gw::passes
