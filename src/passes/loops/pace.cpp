#include "passes/loops/pace.h"

#include <algorithm>

#include "graph/infer.h"

namespace gw::passes {
namespace {

bool is_call_with_own_sizes(Value value) { return value.as<ReadSize>() || control_of(value.op()); }

bool keeps_counting(Value value) {
  return is_view(value) || value.as<Concat>() || value.is(Fn::Cast) || value.is(Fn::Neg) ||
         value.is(Fn::Add) || value.is(Fn::Sub) || value.is(Fn::Mul);
}

std::set<std::string> local_sizes_of(const LoopDraft& loop) {
  std::set<std::string> names;
  const auto add_bound = [&](Value argument, Value given) {
    for (int axis = 0; axis < argument.rank(); ++axis) {
      const std::string* name = argument.size(axis).as_symbol();
      if (name && argument.size(axis) != given.size(axis)) names.insert(*name);
    }
  };
  for (const LoopDraft::Carried& each : loop.carried) add_bound(each.argument, each.first);
  for (const LoopDraft::Captured& each : loop.captured) add_bound(each.argument, each.outer);
  for (const Value value : loop.definers()) {
    for (const std::string& name : symbols_defined_by(value.op())) names.insert(name);
  }
  return names;
}

}  // namespace

Paces::Paces(const LoopDraft& loop)
    : local_sizes_(local_sizes_of(loop)),
      paces_(loop.body().values().size(), Pace::Free),
      can_move_(paces_.size()) {
  paces_[loop.trip.id()] = Pace::Counting;
  for (const LoopDraft::Captured& each : loop.captured) {
    if (!each.is_as_outside()) continue;
    paces_[each.argument.id()] = Pace::Fixed;
    can_move_[each.argument.id()] = true;
  }
  // A wrong assumption must be found before an index that rests on it is.
  const bool may_index =
      loop.is_sure_to_start() && std::ranges::all_of(loop.body().requirements(),
                                                     &std::string::empty, &Requirement::assumption);

  for (const Value value : loop.body().values()) {
    if (value.as<Input>() || is_call_with_own_sizes(value)) continue;
    if (!has_meaning_outside(value.shape()) || !has_meaning_outside(sizes_in(value.op()))) continue;
    Pace pace = Pace::Constant;
    for (const Value operand : value.operands()) pace = std::max(pace, of(operand));
    paces_[value.id()] = pace == Pace::Counting && !keeps_counting(value) ? Pace::Planned : pace;
    can_move_[value.id()] =
        std::ranges::all_of(value.operands(), [&](Value operand) { return can_move(operand); }) &&
        (may_index || !(value.as<Gather>() || value.as<Scatter>())) && !has_requirement(value);
  }
}

bool Paces::has_meaning_outside(const Shape& sizes) const {
  if (local_sizes_.empty()) return true;
  std::set<std::string> names;
  for (const Size& size : sizes) collect_symbols(size, names);
  return std::ranges::none_of(names,
                              [&](const std::string& name) { return local_sizes_.contains(name); });
}

bool has_requirement(Value value) {
  std::vector<Type> types;
  for (const Value operand : value.operands()) types.push_back(operand.type());
  const Inferred inferred = infer(value.op(), types);
  Graph unproved;
  for (const Requirement& requirement : inferred.requirements) unproved.require(requirement);
  return !unproved.requirements().empty();
}

bool is_costly(Value value) {
  if (const auto* pointwise = value.as<Pointwise>())
    return (pointwise->fn >= Fn::Sqrt && pointwise->fn <= Fn::Atan) || pointwise->fn == Fn::Pow;
  return is_product(value.op()) || value.as<Reduce>() || value.as<Window>() || value.as<Scan>() ||
         value.as<Scatter>() || value.as<Sort>() || value.as<Suppress>();
}

bool is_plain_constant(Value value) {
  std::set<Value> seen;
  for (std::vector<Value> pending{value}; !pending.empty();) {
    const Value next = pending.back();
    pending.pop_back();
    if (next.as<Input>() || is_call_with_own_sizes(next) || is_costly(next)) return false;
    if (seen.insert(next).second)
      pending.insert(pending.end(), next.operands().begin(), next.operands().end());
  }
  return true;
}

}  // namespace gw::passes
