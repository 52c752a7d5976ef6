#include "fusion/group.h"

#include <algorithm>

#include "fusion/cost.h"

namespace gw {
namespace {

// Bounds the time to check a group, and the code of its epilogue.
constexpr size_t most_members = 128;

Index row_of(Index index, const Reduce& reduce) {
  for (const int axis : reduce.axes) index[axis] = 0;
  return index;
}

bool only_reverses(Value value) {
  const auto* slice = value.as<Slice>();
  return slice && value.shape() == value.operand(0).shape() &&
         std::ranges::all_of(slice->steps, [](int64_t step) { return std::abs(step) == 1; });
}

// The position of `value` that follows from the position of its operand `source`.
Position follow(Value value, Value source, Position position, const Domain& domain) {
  if (value.as<Reshape>()) {
    position.index = domain.reshape(position.index, source.shape(), value.shape());
  } else if (const auto* transpose = value.as<Transpose>()) {
    const Index before = position.index;
    for (int axis = 0; axis < value.rank(); ++axis)
      position.index[axis] = before[transpose->perm[axis]];
  } else if (const auto* reversal = value.as<Slice>()) {
    for (int axis = 0; axis < value.rank(); ++axis) {
      if (reversal->steps[axis] < 0)
        position.index[axis] = reversal->starts[axis] - position.index[axis];
    }
  } else if (value.as<Broadcast>()) {
    position = {domain.index(), false};
  }
  return position;
}

// Sizes that are all 0 if the elements that `value` needs of members are the ones at hand.
std::vector<Size> misalignment(const Group& group, Value value, const Domain& domain) {
  const std::map<Value, Position> positions = member_positions(group, domain);
  std::optional<Index> wanted;
  if (value.as<Reduce>()) wanted = domain.index();
  if (value.as<Broadcast>()) wanted = row_of(domain.index(), *group.root().as<Reduce>());

  std::vector<Size> differences;
  for (const Value operand : value.operands()) {
    if (!group.contains(operand)) continue;
    const Index& index = positions.at(operand).index;
    if (!wanted) wanted = index;
    for (size_t axis = 0; axis < index.size(); ++axis) {
      if (index[axis] != (*wanted)[axis]) differences.push_back(index[axis] - (*wanted)[axis]);
    }
  }
  return differences;
}

// Splits axes until `sizes` gives none that can be simplified, and returns those that remain.
template <typename Sizes>
std::vector<Size> settle(const Group& group, const Sizes& sizes) {
  Domain domain(group.loop_shape());
  while (true) {
    std::vector<Size> found = sizes(domain);
    const auto splits = [&](const Size& size) { return domain.split_to_simplify(size); };
    if (std::ranges::none_of(found, splits)) return found;
  }
}

std::optional<std::string> obstacle_of_kind(const Group& group, Value value) {
  const auto* rows = group.root().as<Reduce>();
  if (value.as<Broadcast>()) {
    if (rows && value.shape() == group.loop_shape() &&
        value.operand(0).shape() == group.root().shape()) {
      return std::nullopt;
    }
    return "a broadcast needs each element of the kernel's result many times";
  }
  if (const auto* reduce = value.as<Reduce>()) {
    if (rows && reduce->axes == rows->axes && value.operand(0).shape() == group.loop_shape()) {
      return std::nullopt;
    }
    return rows ? "the reductions run over different rows" : "a kernel has one anchor";
  }
  if (value.as<Pointwise>() || value.as<Reshape>() || value.as<Transpose>()) return std::nullopt;
  // Other anchors would store their vectors lane by lane.
  if (group.root().as<Scan>() && only_reverses(value)) return std::nullopt;
  return "it isn't a pointwise op or an invertible view";
}

}  // namespace

bool Group::contains(Value value) const {
  return std::binary_search(members.begin(), members.end(), value);
}

const Shape& Group::loop_shape() const {
  return root().as<Reduce>() ? root().operand(0).shape() : root().shape();
}

bool is_anchor(Value value) {
  return value.as<MatMul>() || value.as<Conv>() || value.as<Window>() || value.as<Reduce>() ||
         value.as<Scan>() || is_opaque(value);
}

bool is_call(Value value) {
  if (const auto* scatter = value.as<Scatter>()) return scatter->in_place;
  return value.as<Sort>() || value.as<Suppress>() || value.as<Fourier>() || value.as<ReadSize>() ||
         control_of(value.op());
}

bool is_opaque(Value value) { return is_call(value) || value.as<Scatter>() || value.as<Part>(); }

Value viewed(Value value) {
  while (is_view(value)) value = value.operand(0);
  return value;
}

std::map<Value, Position> member_positions(const Group& group, const Domain& domain) {
  std::map<Value, Position> positions;
  for (const Value member : group.members) {
    if (const auto* reduce = member.as<Reduce>()) {
      positions[member] = {row_of(domain.index(), *reduce), true};
    } else if (member == group.root() || is_anchor(member)) {
      positions[member] = {domain.index(), false};
    } else {
      const Value source = *std::ranges::find_if(
          member.operands(), [&](Value operand) { return group.contains(operand); });
      positions[member] = follow(member, source, positions.at(source), domain);
    }
  }
  return positions;
}

bool scatters_lanes(const Group& group, Value member) {
  std::string lane;
  const Size offset = settle(group, [&](const Domain& domain) {
    lane = domain.coordinate(axis_range(0, group.root().rank())).back().index;
    return std::vector{
        dot(member_positions(group, domain).at(member).index, row_major_strides(member.shape()))};
  })[0];
  return stride_along(offset, lane) != Size(1);
}

std::optional<std::string> obstacle_to_joining(const Group& group, Value value) {
  if (is_opaque(group.root())) return "it follows an op that writes its result out of order";
  if (group.members.size() >= most_members) return "the kernel has as many nodes as one may have";
  if (auto obstacle = obstacle_of_kind(group, value)) return obstacle;

  const auto inside = std::ranges::count_if(value.operands(),
                                            [&](Value operand) { return group.contains(operand); });
  if (inside > 1 || value.as<Reduce>() || value.as<Broadcast>()) {
    if (!settle(group, [&](const Domain& domain) {
           return misalignment(group, value, domain);
         }).empty()) {
      return "it needs an element of the kernel's result other than the one at hand";
    }
  }
  if (value.as<Transpose>() && pays_to_avoid_division(value)) {
    const Index index = settle(group, [&](const Domain& domain) {
      return member_positions(group, domain).at(value.operand(0)).index;
    });
    if (std::ranges::any_of(index, divides_index))
      return "storing through it would divide in each lane";
  }
  return std::nullopt;
}

}  // namespace gw
