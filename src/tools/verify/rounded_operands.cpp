#include "tools/verify/rounded_operands.h"

#include <algorithm>
#include <cmath>

#include "ops/elementary.h"
#include "passes/translate.h"

namespace gw {
namespace {

// Other roundings of the same size give other errors, whose largest may be so many times greater.
constexpr double room_for_chance = 4;

Value rounded(Value x, const Axes& depth, DType type) {
  const Value largest = reduce(Reduction::Max, ops::abs(x), depth);
  const Value share = x / largest;
  const Value coarse = type == DType::I8 ? pointwise(Fn::Round, {share * INT8_MAX}) / INT8_MAX
                                         : cast(cast(share, type), x.dtype());
  const Value result = coarse * largest;
  return ops::select(ops::is_nan(result), x, result);
}

}  // namespace

Graph with_rounded_operands(const Graph& graph, Compute compute) {
  const auto round = [&](Graph& to, Value original, Op op, std::vector<Value> operands) {
    if (const auto type = allowed_type(original, compute, /*has_byte_products=*/true)) {
      const int last = operands[1].rank() - 1;
      operands[0] = rounded(operands[0], {operands[0].rank() - 1}, *type);
      operands[1] =
          rounded(operands[1], axis_range(original.as<Conv>() ? 0 : last - 1, last), *type);
    }
    return to.add(std::move(op), std::move(operands));
  };
  return passes::translate(graph, round,
                           [&](const Graph& body) { return with_rounded_operands(body, compute); });
}

// With few elements, the simulation may be lucky. So each type has a least tolerance too.
double tolerance_for(Compute compute, double simulated_error) {
  const double least = compute == Compute::Int8 ? 6e-2 : compute == Compute::Bf16 ? 2e-2 : 3e-3;
  return std::max(least, std::isfinite(simulated_error) ? room_for_chance * simulated_error : 0);
}

double most_drift_for(Compute compute) {
  return compute == Compute::Int8 ? 0.25 : compute == Compute::Bf16 ? 0.08 : 0.01;
}

}  // namespace gw
