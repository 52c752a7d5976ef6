#include "fusion/results.h"

#include <algorithm>
#include <limits>

#include "fusion/cost.h"
#include "fusion/planes.h"

namespace gw {
namespace {

// The members that `roots` need, going back no further than `given`.
std::set<Value> cone(const Group& group, std::set<Value> roots, const std::set<Value>& given) {
  for (auto member = group.members.rbegin(); member != group.members.rend(); ++member) {
    if (!roots.contains(*member)) continue;
    for (const Value operand : member->operands()) {
      if (group.contains(operand) && !given.contains(operand)) roots.insert(operand);
    }
  }
  return roots;
}

// What an element of `value` costs a user that computes it from the other results.
double cost_from_results(const Group& group, Value value, const std::set<Value>& results) {
  double cost = 0;
  for (const Value member : cone(group, {value}, results)) {
    if (is_anchor(member)) return std::numeric_limits<double>::infinity();
    cost += cost_of(member);
  }
  return cost;
}

bool is_cheap(const Group& group, Value value, const std::set<Value>& results) {
  return cost_from_results(group, value, results) < round_trip_cost / 2;
}

// The bytes that `value` is dequantised from, which are less to store and to load.
std::optional<Value> narrower_source(const Group& group, Value value, std::set<Value> results) {
  if (byte_width(value.dtype()) == 1) return std::nullopt;
  for (const Value member : cone(group, {value}, results)) {
    if (!is_integer(member.dtype()) || byte_width(member.dtype()) != 1) continue;
    if (!results.insert(member).second) continue;
    if (is_cheap(group, value, results)) return member;
    results.erase(member);
  }
  return std::nullopt;
}

// Whether a member would be stored element by element, where a loop could transpose it in squares.
bool is_better_left_to_a_loop(const Group& group, Value member, const std::set<Value>& forced) {
  const Value root = group.root();
  // An input that has to be stored lies channels-last, whatever it was made from.
  const auto runs_on_planes = [&] {
    return prefers_planes(root) &&
           (!forced.contains(root.operand(0)) || provably_at_most(root.size(-1), few_channels));
  };
  const bool runs_along_last_axis =
      root.as<Reduce>()
          ? member.count() == product(group.loop_shape()) && !moves_lanes(root.operand(0)) &&
                !provably_at_most(group.loop_shape().back(), few_channels)
          : (is_product(root.op()) || root.as<Window>()) && !runs_on_planes();
  return runs_along_last_axis && std::ranges::any_of(group.members, moves_lanes) &&
         pays_to_transpose(member) && scatters_lanes(group, member);
}

}  // namespace

std::set<Value> choose_results(Group& group, const Uses& uses, const std::set<Value>& forced,
                               const FusionOptions& options) {
  if (is_opaque(group.root())) return {group.members.begin(), group.members.end()};
  std::set<Value> results;
  for (const Value member : group.members) {
    if (uses.escapes(member, [&](Value user) { return group.contains(user); }))
      results.insert(member);
  }

  const auto needs_it_stored = [](Value user) {
    return user.as<Concat>() || (user.as<Scatter>() && is_call(user));
  };
  for (auto member = group.members.rbegin(); member != group.members.rend(); ++member) {
    if (!results.contains(*member)) continue;
    if (!options.is_for_gpu && is_better_left_to_a_loop(group, *member, forced)) {
      results.erase(*member);
      std::ranges::copy_if(member->operands(), std::inserter(results, results.end()),
                           [&](Value operand) { return group.contains(operand); });
      continue;
    }
    if (uses.is_output(*member) || forced.contains(*member) ||
        std::ranges::any_of(uses.users(*member), needs_it_stored))
      continue;
    if (is_view(*member)) {
      // Users read through a view for nothing, and the stores stay contiguous.
      results.erase(*member);
      results.insert(member->operand(0));
    } else if (options.prologue && options.reduce) {
      if (const auto source = narrower_source(group, *member, results)) results.insert(*source);
      if (is_cheap(group, *member, results)) results.erase(*member);
    }
  }

  // The first member stays, because it defines the loop.
  const std::set<Value> needed = cone(group, results, {});
  const Value root = group.root();
  std::erase_if(group.members,
                [&](Value member) { return member != root && !needed.contains(member); });
  return results;
}

}  // namespace gw
