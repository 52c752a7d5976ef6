#include "ops/symbols.h"

#include <fmt/core.h>

#include "graph/builder.h"

namespace gw::ops {

std::string Symbols::name_after(Value origin) {
  const std::string stem = origin.sources().empty() ? "found" : origin.sources().front();
  std::string name = fmt::format("{}_size{}", stem, taken_.size());
  while (!taken_.insert(name).second) name += '_';
  return name;
}

Size Symbols::read(Value value) {
  const Value number = cast(reshape(value, {}), DType::I64);
  if (const std::optional<Size> size = known_ ? known_(number) : std::nullopt) return *size;
  const std::string name = name_after(value.graph().values().back());
  value.graph().add(ReadSize{name}, {number});
  return Size::symbol(name);
}

}  // namespace gw::ops
