#include "fusion/cost.h"

#include <algorithm>

namespace gw {

double cost_of(Fn fn) {
  switch (fn) {
    case Fn::Div:
    case Fn::Sqrt: return 4;
    case Fn::Exp:
    case Fn::Tanh:
    case Fn::Erf: return 10;
    // These call the maths library for each lane.
    case Fn::Log:
    case Fn::Sin:
    case Fn::Cos:
    case Fn::Asin:
    case Fn::Acos:
    case Fn::Atan:
    case Fn::Pow:
    case Fn::Rem: return 100;
    default: return 1;
  }
}

double cost_of(Value value) {
  if (const auto* pointwise = value.as<Pointwise>()) return cost_of(pointwise->fn);
  if (const auto* gather = value.as<Gather>()) {
    const bool picks_elements = gather->axis + value.operand(1).rank() == value.rank();
    return picks_elements ? irregular_cost : 1;
  }
  return value.as<Pad>() || value.as<Concat>() ? 1 : 0;
}

double cost_of(const Formula& formula, const std::vector<ExprId>& roots) {
  const std::vector<bool> needed = needed_by(formula, roots);
  double total = 0;
  for (size_t id = 0; id < needed.size(); ++id) {
    const Expr& expr = formula.exprs[id];
    if (!needed[id] || expr.as<Literal>()) continue;
    total += expr.as<Apply>() ? cost_of(expr.as<Apply>()->fn) : load_cost;
  }
  return total;
}

double estimate(const Size& size) { return std::max(typical_value(size), 0.0); }

bool pays_to_store(double count, double cost, double evaluations, double slack) {
  return launch_cost + count * (cost + round_trip_cost) + evaluations * load_cost + slack <
         evaluations * cost;
}

bool pays_to_avoid_division(Value value) {
  const double count = estimate(value.count());
  return launch_cost + count * round_trip_cost < count * irregular_cost;
}

bool pays_to_transpose(Value value) {
  constexpr double saving = 3.5;  // For each element, after the further trip through memory.
  return launch_cost < estimate(value.count()) * saving;
}

bool picks_few(Value gather) {
  constexpr auto ratio = static_cast<int64_t>(irregular_cost / round_trip_cost);
  return !provably_at_most(gather.operand(0).count(), ratio * gather.count());
}

}  // namespace gw
