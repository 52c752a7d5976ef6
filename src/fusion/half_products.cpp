#include "fusion/half_products.h"

#include <map>
#include <set>

namespace gw {
namespace {

bool is_product(Value value) { return value.as<MatMul>() || value.as<Conv>(); }

// The floats that each source node with a product is given. Inside, it may widen them.
std::map<std::string, std::set<DType>> operand_types(const Graph& source) {
  std::map<std::string, std::set<DType>> types;
  for (const Value value : source.values()) {
    if (!is_product(value)) continue;
    for (const std::string& name : value.sources()) types[name];
  }
  for (const Value value : source.values()) {
    for (const Value operand : value.operands()) {
      if (!is_float(operand.dtype()) || operand.as<Constant>() ||
          operand.sources() == value.sources())
        continue;
      for (const std::string& name : value.sources()) {
        if (const auto node = types.find(name); node != types.end())
          node->second.insert(operand.dtype());
      }
    }
  }
  return types;
}

}  // namespace

// A product keeps the names of its source nodes through every pass.
void mark_half_products(const Graph& source, FusedGraph& fused) {
  std::map<std::string, std::set<DType>> declared = operand_types(source);
  for (Kernel& kernel : fused.kernels) {
    std::set<DType> types;
    for (const Value member : kernel.members) {
      if (!is_product(member)) continue;
      std::set<DType> own;
      for (const std::string& name : member.sources()) own.merge(std::set(declared[name]));
      if (own.empty() || member.dtype() != DType::F32) own = {member.dtype()};
      types.merge(own);
    }
    if (types == std::set{DType::F16} || types == std::set{DType::BF16})
      kernel.half_operands = *types.begin();
  }
}

}  // namespace gw
