#include "passes/channel_importance.h"

#include <cmath>
#include <numeric>

// As in weight_groups.cpp, every CPU must get the same bits.
#pragma STDC FP_CONTRACT OFF

namespace gw::passes {
namespace {

// Each channel's mean square, or empty for a value whose channels are taken to be alike.
using Power = std::vector<double>;

constexpr int farthest_operand = 4;
// What even a channel that looks silent counts for, as this is only a guess.
constexpr double least_importance = 0.1;

bool keeps_channels(Value value) {
  if (value.rank() == 0 || value.operands().empty() || value.operand(0).rank() == 0) return false;
  return (value.is(Fn::Cast) || value.as<Reshape>() || value.as<Broadcast>()) &&
         value.operand(0).size(-1) == value.size(-1);
}

// Follows constant gains and biases, such as a norm's, on a value whose channels are alike.
Power power_of(Value value, int reach) {
  while (keeps_channels(value)) value = value.operand(0);
  if (const auto* stored = value.as<Constant>()) {
    if (value.count() != value.size(-1)) return {};
    Power power(stored->tensor.count());
    for (size_t i = 0; i < power.size(); ++i) {
      power[i] = stored->tensor.double_at(i) * stored->tensor.double_at(i);
    }
    return power;
  }
  if (reach == 0 || !(value.is(Fn::Mul) || value.is(Fn::Add))) return {};
  Power left = power_of(value.operand(0), reach - 1);
  const Power right = power_of(value.operand(1), reach - 1);
  if (left.empty() || right.empty()) {
    if (value.is(Fn::Add)) return {};  // How loud the unknown term is would decide.
    return left.empty() ? right : left;
  }
  for (size_t i = 0; i < left.size(); ++i) {
    left[i] = value.is(Fn::Add) ? left[i] + right[i] : left[i] * right[i];
  }
  return left;
}

}  // namespace

std::vector<float> channel_importance(Value value) {
  const Power power = power_of(value, farthest_operand);
  const double sum = std::accumulate(power.begin(), power.end(), 0.0);
  if (!std::isnormal(sum)) return {};
  std::vector<float> importance;
  for (const double each : power) {
    const double relative = each / sum * static_cast<double>(power.size());
    importance.push_back(static_cast<float>(least_importance + (1 - least_importance) * relative));
  }
  return importance;
}

}  // namespace gw::passes
