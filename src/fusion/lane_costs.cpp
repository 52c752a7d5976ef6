#include "fusion/lane_costs.h"

#include <algorithm>
#include <cmath>

#include "fusion/cost.h"

namespace gw {
namespace {

// Moving one lane between a vector and memory.
constexpr double cost_of_a_lane = 2;
// Working out one lane's address with a division.
constexpr double cost_of_an_irregular_lane = 10;
// Testing an index or a margin, and branching.
constexpr double cost_of_a_test = 3;
// Finding where a run along the axis starts, and masking its last vector.
constexpr double cost_of_a_run = 6;
constexpr int64_t aliasing_stride = 128;
// A typical value says little of a difference of sizes.
constexpr double least_open_extent = 32;

}  // namespace

LaneCosts::LaneCosts(const Formula& formula, const Axis& axis, int lanes)
    : formula_(formula),
      index_(axis.index),
      lanes_(lanes),
      extent_(std::max(estimate(axis.extent), axis.extent.is_constant() ? 1.0 : least_open_extent)),
      filled_(extent_ / std::ceil(extent_ / lanes)),
      varying_(varying_along(formula, axis.index)) {
  for (const Expr& expr : formula.exprs) {
    const auto* lookup = expr.as<Lookup>();
    if (lookup && varying_[lookup->index]) lane_symbols_.insert(lookup->symbol);
  }
  for (size_t id = 0; id < varying_.size(); ++id) {
    const Expr& expr = formula.exprs[id];
    // What the anchor supplies differs between lanes without saying so.
    const bool varies = varying_[id] || expr.as<Apply>();
    own_.push_back(expr.as<Literal>() ? 0 : varies ? of_a_vector(expr) / filled_ : 1 / extent_);
  }
}

std::optional<int64_t> LaneCosts::stride_of(const Size& offset) const {
  const std::optional<Size> stride = stride_along(offset, index_);
  if (!stride) return std::nullopt;
  bool is_gathered = false;
  for_each_atom(offset, [&](const Size::Atom& atom) {
    is_gathered = is_gathered || lane_symbols_.contains(atom.name);
  });
  if (is_gathered) return lanes_;
  // An open stride is 1 where it comes from a broadcast, and otherwise is never shuffled.
  const auto likely = static_cast<int64_t>(std::clamp(typical_value(*stride), -1e9, 1e9));
  return stride->is_constant() || likely == 1 ? likely : lanes_;
}

double LaneCosts::of_a_vector(const Expr& expr) const {
  if (const auto* call = expr.as<Apply>()) return cost_of(call->fn);
  const Size* size = size_of(expr);
  if (!size) return cost_of_a_test;
  const std::optional<int64_t> stride = stride_of(*size);
  if (!stride) return cost_of_an_irregular_lane * filled_;
  if (!expr.as<Load>()) return cost_of_a_test;
  if (*stride == 0 || *stride == 1) return load_cost;
  if (*stride == -1 || is_short_stride(*stride, lanes_)) return 1.5 * std::abs(*stride);
  return cost_of_a_lane * filled_;
}

double LaneCosts::of(const std::vector<ExprId>& roots, const std::set<ExprId>& given) const {
  std::vector<bool> needed(own_.size());
  for (const ExprId root : roots) needed[root] = true;
  double total = 0;
  for (auto id = static_cast<ExprId>(needed.size()); id-- > 0;) {
    if (!needed[id] || given.contains(id)) continue;
    total += own_[id];
    for (const ExprId operand : operands_of(formula_.exprs[id])) needed[operand] = true;
  }
  return total;
}

double LaneCosts::of_stores() const {
  double total = 0;
  for (const Store& store : formula_.stores) {
    if (store.per_row) continue;
    const std::optional<int64_t> stride = stride_of(store.offset);
    // Lines that lie a large power of two apart share a few sets of the cache.
    const bool evicts = stride && *stride % aliasing_stride == 0 && extent_ > 2 * lanes_;
    total += !stride || evicts ? cost_of_an_irregular_lane
             : *stride == 1    ? 1 / filled_
                               : cost_of_a_lane;
  }
  return total;
}

double LaneCosts::of_loop() const { return cost_of_a_run / extent_; }

std::set<ExprId> same_along(const Formula& formula, int coordinate) {
  std::set<ExprId> found;
  for (ExprId id = 0; id < formula.exprs.size(); ++id) found.insert(id);
  for (const Axis& axis : formula.coordinates[coordinate]) {
    const std::vector<bool> varying = varying_along(formula, axis.index);
    std::erase_if(found, [&](ExprId id) { return varying[id]; });
  }
  return found;
}

bool reads_better_along(const Formula& formula, int first, int second,
                        const std::set<ExprId>& given) {
  constexpr double margin = 0.4;  // About what it costs to transpose an element in registers.
  const auto cost = [&](int coordinate) {
    const Axis& axis = formula.lane_axis(coordinate);
    return LaneCosts(formula, axis, static_cast<int>(typical_lanes)).total(given) +
           (axis.extent == 1 ? launch_cost : 0);
  };
  return cost(first) + margin < cost(second);
}

}  // namespace gw
