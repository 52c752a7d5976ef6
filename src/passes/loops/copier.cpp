#include "passes/loops/copier.h"

#include "base/error.h"

namespace gw::passes {
namespace {

Value resolved(Value value, const Substitutes& substitutes) {
  while (substitutes.contains(value)) value = substitutes.at(value);
  return value;
}

}  // namespace

std::set<Value> with_ancestors(std::vector<Value> values, const Substitutes& substitutes) {
  std::set<Value> found;
  while (!values.empty()) {
    const Value next = resolved(values.back(), substitutes);
    values.pop_back();
    if (found.insert(next).second)
      values.insert(values.end(), next.operands().begin(), next.operands().end());
  }
  return found;
}

Value Copier::operator()(Value value) {
  value = resolved(value, substitutes_);
  for (std::vector<Value> pending{value}; !pending.empty();) {
    const Value next = pending.back();
    if (copies_.contains(next)) {
      pending.pop_back();
      continue;
    }
    ensure(!next.as<Input>(), "a copied value follows from an input that has no copy");
    std::vector<Value> operands;
    for (const Value operand : next.operands()) {
      const Value source = resolved(operand, substitutes_);
      const auto found = copies_.find(source);
      found == copies_.end() ? pending.push_back(source) : operands.push_back(found->second);
    }
    if (operands.size() < next.operands().size()) continue;
    to_.set_sources(next.sources());
    copies_[next] = to_.add(next.op(), std::move(operands));
  }
  return copies_.at(value);
}

}  // namespace gw::passes
