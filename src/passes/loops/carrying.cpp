// Edits that leave a loop less to carry from trip to trip.
#include <algorithm>
#include <memory>
#include <utility>

#include "graph/builder.h"
#include "ops/indexing.h"
#include "passes/compact.h"
#include "passes/loops/edits.h"
#include "passes/loops/pace.h"

namespace gw::passes {
namespace {

using Captured = LoopDraft::Captured;
using Carried = LoopDraft::Carried;
using Stacked = LoopDraft::Stacked;

// What each trip adds to a carried integer, if that is always the same.
Value step_of(const Carried& counter, const Paces& paces) {
  const Value next = counter.next;
  if (!counter.is_steady() || !is_integer(next.dtype()) || next.count() != 1 || !next.is(Fn::Add))
    return {};
  for (int side = 0; side < 2; ++side) {
    const Value step = next.operand(1 - side);
    if (next.operand(side) == counter.argument && paces.of(step) <= Pace::Fixed) return step;
  }
  return {};
}

// The values of the body that bear on a size, on the end of the loop or on a used result.
std::set<Value> needed_values(const LoopDraft& loop) {
  std::vector<Value> roots = loop.definers();
  roots.push_back(loop.go_on);
  for (const Stacked& each : loop.stacked) roots.push_back(each.row);
  for (const Carried& each : loop.carried) {
    if (each.receive || !each.is_steady()) roots.push_back(each.argument);
  }
  while (true) {
    std::set<Value> needed = with_ancestors(roots);
    const size_t known = roots.size();
    for (const Carried& each : loop.carried) {
      if (needed.contains(each.argument) && !needed.contains(each.next)) roots.push_back(each.next);
    }
    if (roots.size() == known) return needed;
  }
}

// Whether each trip only writes a small part of the value, at a place that moves with the trips.
// Then all the updates together are about as large as the value.
bool is_filled_in_turn(const Carried& each, const Paces& paces, const std::vector<int>& uses) {
  constexpr double least_parts = 4;
  const Value next = each.next;
  if (!each.receive || !each.is_steady() || !next.as<Scatter>()) return false;
  if (next.operand(0) != each.argument || uses[each.argument.id()] != 1 || uses[next.id()] != 1)
    return false;
  const auto given = std::span(next.operands()).subspan(1);
  const auto can_stack = [&](Value value) { return paces.has_meaning_outside(value.shape()); };
  const auto moves = [&](Value index) { return paces.of(index) == Pace::Counting; };
  return std::ranges::all_of(given, can_stack) && std::ranges::any_of(given.subspan(1), moves) &&
         least_parts * typical_value(given[0].count()) <= typical_value(next.count()) &&
         !has_requirement(next);
}

void stack_updates(LoopDraft& loop, const Carried& filled) {
  const Size trips = loop.trips_made();
  const auto operands = std::make_shared<std::vector<Value>>(1, filled.first);
  // The stacks arrive in order. With the trips outermost, so do the updates of one element.
  const auto receive = [operands, count = filled.next.operands().size(),
                        op = *filled.next.as<Scatter>(), sources = filled.next.sources(),
                        pass_on = filled.receive](Value stack) {
    stack.graph().set_sources(sources);
    operands->push_back(operands->size() == 1 ? ops::move_axis(stack, 0, op.axis) : stack);
    if (operands->size() == count) pass_on(stack.graph().add(op, *operands));
  };
  for (const Value row : std::span(filled.next.operands()).subspan(1)) {
    Type type = row.type();
    type.shape.insert(type.shape.begin(), trips);
    const auto first_joined = std::ranges::find_if(loop.stacked, &Stacked::is_joined);
    loop.stacked.insert(first_joined, {row, std::move(type), receive});
  }
}

}  // namespace

// carried x, given back as it came -> captured x
bool capture_unchanged(LoopDraft& loop) {
  const auto is_unchanged = [](const Carried& each) {
    return each.next == each.argument && each.is_steady();
  };
  for (const Carried& each : loop.carried) {
    if (!is_unchanged(each)) continue;
    loop.captured.push_back({each.first, each.argument});
    if (each.receive) each.receive(each.first);
  }
  return std::erase_if(loop.carried, is_unchanged) > 0;
}

// captured constant -> a copy of it in the body, where a product can pack it
bool embed_constants(LoopDraft& loop) {
  Copier copy(loop.body());
  const size_t count = loop.captured.size();
  for (const Captured& each : std::exchange(loop.captured, {})) {
    if (each.is_as_outside() && is_plain_constant(each.outer)) {
      loop.replace(each.argument, copy(each.outer));
    } else {
      loop.captured.push_back(each);
    }
  }
  return loop.captured.size() < count;
}

// carried i, given back as i + step -> first + trip * step
bool count_by_trip(LoopDraft& loop) {
  const Paces paces(loop);
  bool changed = false;
  for (const Carried& each : loop.carried) {
    const Value step = step_of(each, paces);
    if (!step) continue;
    const Value first = loop.capture(each.first);
    loop.body().set_sources(each.next.sources());
    loop.replace(each.argument, first + cast(loop.trip, step.dtype()) * step);
    changed = true;
  }
  return changed;
}

// A result or an argument that nothing needs -> nothing
bool drop_unused(LoopDraft& loop) {
  size_t dropped = std::erase_if(loop.stacked, [&](const Stacked& each) {
    return !each.receive && !loop.has_own_size(each.result);
  });
  const std::set<Value> needed = needed_values(loop);
  dropped += std::erase_if(loop.carried,
                           [&](const Carried& each) { return !needed.contains(each.argument); });
  dropped += std::erase_if(loop.captured, [&](const Captured& each) {
    return each.is_as_outside() && !needed.contains(each.argument);
  });
  return dropped > 0;
}

// carried x, given back as scatter(x, row, place) -> scatter(first x, stacked rows, stacked places)
bool scatter_afterwards(LoopDraft& loop) {
  const Paces paces(loop);
  const std::vector<int> uses = count_uses(loop.body());
  const auto filled = std::ranges::find_if(
      loop.carried, [&](const Carried& each) { return is_filled_in_turn(each, paces, uses); });
  if (filled == loop.carried.end()) return false;
  stack_updates(loop, *filled);
  loop.carried.erase(filled);
  return true;
}

}  // namespace gw::passes
