#include "fusion/grouping.h"

#include <algorithm>
#include <set>

#include "fusion/attention.h"
#include "fusion/results.h"

namespace gw {
namespace {

// More would crowd a shared left operand out of the cache.
constexpr size_t most_accumulators = 8;

// Matrices that share tiles are packed together, which needs them stored alike.
DType stored_type(Value matrix) {
  while (is_view(matrix) || matrix.as<Pointwise>()) matrix = matrix.operand(0);
  return matrix.dtype();
}

class Grouper {
 public:
  Grouper(const Graph& graph, const FusionOptions& options, std::vector<Refusal>& refusals)
      : ready_time(graph.values().size(), no_group),
        options_(options),
        refusals_(refusals),
        member_of_(graph.values().size(), no_group) {}

  // Takes the values in the graph's order.
  void place(Value value, const Attention* attention) {
    pass_over(value);
    if (attention) {
      start_group(value, next_time_++).attention = *attention;
    } else if (value.as<MatMul>()) {
      place_matmul(value);
    } else if (value.as<Reduce>()) {
      place_reduction(value);
    } else if (value.as<Part>()) {
      join(member_of_[value.operand(0).id()], value);
    } else if (is_anchor(value)) {
      for (const std::string& symbol : symbols_defined_by(value.op()))
        time_of_size[symbol] = next_time_;
      start_group(value, next_time_++);
    } else if (const int group = latest_producer(value); group != no_group) {
      try_to_join(group, value);
    }
  }

  void pass_over(Value value) {
    ready_time[value.id()] = time_of_sizes(sizes_in(value.op()), time_of_size);
    for (const Value operand : value.operands()) {
      ready_time[value.id()] = std::max(ready_time[value.id()], ready_time[operand.id()]);
    }
  }

  std::vector<Group> groups;
  std::vector<int> ready_time;
  std::map<std::string, int> time_of_size;

 private:
  Group& start_group(Value anchor, int time) {
    groups.push_back({.time = time});
    join(static_cast<int>(groups.size()) - 1, anchor);
    return groups.back();
  }

  void join(int group, Value value) {
    groups[group].members.push_back(value);
    member_of_[value.id()] = group;
    ready_time[value.id()] = groups[group].time;
  }

  // The group of an operand that is among the last things that `value` waits for.
  int latest_producer(Value value) const {
    for (const Value operand : value.operands()) {
      const int group = member_of_[operand.id()];
      if (group != no_group && groups[group].time == ready_time[value.id()]) return group;
    }
    return no_group;
  }

  bool is_enabled(const Group& group, Value value) const {
    if (!(group.root().as<Reduce>() ? options_.reduce : options_.epilogue)) return false;
    return options_.views || !(value.as<Reshape>() || value.as<Transpose>() || value.as<Slice>());
  }

  std::optional<std::string> obstacle(int group, Value value) const {
    if (!is_enabled(groups[group], value)) return "this fusion is disabled";
    const auto waits_for_group = [&](Value operand) {
      return member_of_[operand.id()] != group && ready_time[operand.id()] >= groups[group].time;
    };
    if (std::ranges::any_of(value.operands(), waits_for_group)) {
      return "another of its operands needs the kernel's finished result";
    }
    return obstacle_to_joining(groups[group], value);
  }

  bool try_to_join(int group, Value value) {
    const std::optional<std::string> reason = obstacle(group, value);
    if (!reason) {
      join(group, value);
    } else if (value.as<Pointwise>() || (is_view(value) && !value.as<Slice>())) {
      refusals_.push_back(
          {{groups[group].root(), value}, "not fused after the anchor: " + *reason});
    }
    return !reason;
  }

  // Joins the reductions that it follows, or else the last ones over the same rows.
  void place_reduction(Value value) {
    const int producer = latest_producer(value);
    if (producer != no_group && try_to_join(producer, value)) return;
    if (last_reduction_ != no_group && try_to_join(last_reduction_, value)) return;
    start_group(value, next_time_++);
    last_reduction_ = static_cast<int>(groups.size()) - 1;
  }

  // Matmuls of one left operand share a launch, and an epilogue too if they are equally wide.
  void place_matmul(Value value) {
    std::vector<int>& siblings = matmuls_of_[value.operand(0)];
    size_t accumulators = 0;
    for (const int group : siblings)
      accumulators += std::ranges::count_if(groups[group].members, is_anchor);
    const bool shares = options_.views && accumulators > 0 && accumulators < most_accumulators &&
                        ready_time[value.id()] < groups[siblings[0]].time &&
                        value.operand(1).rank() == groups[siblings[0]].root().operand(1).rank();
    if (!shares) siblings.clear();
    for (const int group : siblings) {
      const Value root = groups[group].root();
      if (root.shape() == value.shape() &&
          stored_type(root.operand(1)) == stored_type(value.operand(1)))
        return join(group, value);
    }
    start_group(value, shares ? groups[siblings[0]].time : next_time_++);
    siblings.push_back(static_cast<int>(groups.size()) - 1);
  }

  const FusionOptions& options_;
  std::vector<Refusal>& refusals_;
  std::vector<int> member_of_;
  std::map<Value, std::vector<int>> matmuls_of_;
  int last_reduction_ = no_group;
  int next_time_ = 0;
};

}  // namespace

int time_of_sizes(const Shape& sizes, const std::map<std::string, int>& time_of_size) {
  int time = no_group;
  for (const Size& size : sizes) {
    for_each_atom(size, [&](const Size::Atom& atom) {
      const auto found = time_of_size.find(atom.name);
      if (found != time_of_size.end()) time = std::max(time, found->second);
    });
  }
  return time;
}

Grouping group_anchors(const Graph& graph, const Uses& uses, const FusionOptions& options,
                       std::vector<Refusal>& refusals) {
  const std::map<Value, Attention> attentions = find_attention(graph, uses, options, refusals);
  std::set<Value> inside_attention;
  for (const auto& [second, attention] : attentions) {
    inside_attention.insert(attention.score.begin(), attention.score.end());
    inside_attention.insert(attention.softmax.begin(), attention.softmax.end());
  }

  Grouper grouper(graph, options, refusals);
  for (const Value value : graph.values()) {
    if (inside_attention.contains(value)) {
      grouper.pass_over(value);
    } else {
      const auto attention = attentions.find(value);
      grouper.place(value, attention == attentions.end() ? nullptr : &attention->second);
    }
  }

  return {std::move(grouper.groups), std::vector(graph.values().size(), no_group),
          std::move(grouper.ready_time), std::move(grouper.time_of_size)};
}

Grouping with_results(Grouping grouping, const Uses& uses, const std::set<Value>& forced,
                      const FusionOptions& options) {
  for (size_t group = 0; group < grouping.groups.size(); ++group) {
    for (const Value result : choose_results(grouping.groups[group], uses, forced, options)) {
      grouping.stored_by[result.id()] = static_cast<int>(group);
    }
  }
  return grouping;
}

}  // namespace gw
