#include "fusion/loops.h"

#include <algorithm>
#include <set>

namespace gw {
namespace {

constexpr int no_loop = -1;

// `group` with `value` and the inlined values between them, if all can be computed in step.
// `last_loop` tells, by value id, the last loop that a value waits for.
std::optional<Group> extended(Group group, int loop, Value value,
                              const std::vector<Materialisation>& materialised,
                              const std::vector<int>& last_loop) {
  std::set<Value> path;
  for (std::vector<Value> pending{value}; !pending.empty();) {
    const Value next = pending.back();
    pending.pop_back();
    if (group.contains(next) || last_loop[next.id()] < loop) continue;
    if (next != value && materialised[next.id()] != Materialisation::Inlined) return std::nullopt;
    if (path.insert(next).second)
      pending.insert(pending.end(), next.operands().begin(), next.operands().end());
  }
  for (const Value member : path) {
    if (obstacle_to_joining(group, member)) return std::nullopt;
    group.members.insert(std::upper_bound(group.members.begin(), group.members.end(), member),
                         member);
  }
  return group;
}

// An input is copied into a concat along with the rest of it, so that it is still in the cache when
// the concat is read.
int time_of(Value value, const Uses& uses, const Grouping& grouping,
            const std::vector<Materialisation>& materialised) {
  std::optional<int> earliest;
  for (const Value user : uses.users(value)) {
    if (!value.as<Input>() || materialised[user.id()] != Materialisation::Slotted) continue;
    const int time = grouping.ready_time[user.id()];
    earliest = std::min(earliest.value_or(time), time);
  }
  return earliest.value_or(grouping.ready_time[value.id()]);
}

}  // namespace

std::vector<LoopGroup> group_loops(const Graph& graph, const Uses& uses, const Grouping& grouping,
                                   const std::vector<Materialisation>& materialised,
                                   const Placements& placements, const FusionOptions& options) {
  const bool may_share = options.pointwise && options.views && options.concat;
  std::vector<LoopGroup> loops;
  std::vector<int> last_loop(materialised.size(), no_loop);
  for (const Value value : graph.values()) {
    const int id = value.id();
    if (materialised[id] == Materialisation::Anchored) continue;
    for (const Value operand : value.operands())
      last_loop[id] = std::max(last_loop[id], last_loop[operand.id()]);
    if (placements.destinations[id].empty()) continue;

    const int loop = last_loop[id];
    if (may_share && materialised[id] == Materialisation::Looped && loop != no_loop &&
        loops[loop].group.time == grouping.ready_time[id]) {
      if (std::optional<Group> group =
              extended(loops[loop].group, loop, value, materialised, last_loop)) {
        loops[loop].group = std::move(*group);
        loops[loop].results.push_back(value);
        continue;
      }
    }
    last_loop[id] = static_cast<int>(loops.size());
    loops.push_back(
        {{.members = {value}, .time = time_of(value, uses, grouping, materialised)}, {value}});
  }
  return loops;
}

}  // namespace gw
