#include "fusion/materialise.h"

#include <algorithm>
#include <cmath>
#include <map>

#include "base/error.h"
#include "fusion/cost.h"
#include "fusion/matmul_roles.h"
#include "fusion/planes.h"

namespace gw {
namespace {

// These bound a formula's size, and the recursion that builds it.
constexpr int deepest_formula = 128;
constexpr double most_copies = 16;
// LLVM's time grows faster than the number of loops in a function, and each side of a concat is
// one.
constexpr int64_t most_sides = 48;

// The places that would compute a value if it were inlined. Uses at one index share one.
struct Demand {
  double elements = 0;
  double copies = 0;  // Of its code.
  double slack = 0;   // How much work they could take on unnoticed.

  Demand operator+(const Demand& other) const {
    return {elements + other.elements, copies + other.copies, slack + other.slack};
  }
};
using Demands = std::map<int, Demand>;

Demand total_of(const Demands& demands) {
  Demand total;
  for (const auto& [site, demand] : demands) total = total + demand;
  return total;
}

class Materialiser {
 public:
  Materialiser(const Graph& graph, const Uses& uses, const Grouping& grouping,
               const FusionOptions& options, std::vector<Refusal>& refusals)
      : materialised(graph.values().size(), Materialisation::Inlined),
        uses_(uses),
        grouping_(grouping),
        options_(options),
        refusals_(refusals),
        cost_(materialised.size()),
        depth_(materialised.size()),
        sides_(materialised.size()),
        is_constant_(materialised.size()),
        demands_(materialised.size()),
        needs_a_place_(materialised.size()) {}

  // What follows from a value and its operands. Takes the values in the graph's order.
  void look_back(Value value, bool forced) {
    Materialisation& how = materialised[value.id()];
    if (value.as<Input>() || (value.as<Constant>() && value.count() != 1))
      how = Materialisation::Given;
    if (grouping_.stored_by[value.id()] != no_group)
      how = is_opaque(value) ? Materialisation::Whole : Materialisation::Anchored;
    int64_t sides = 0;
    for (const Value operand : value.operands()) {
      const int64_t own = std::max<int64_t>(sides_[operand.id()], 1);
      sides = value.as<Concat>() ? sides + own : std::max(sides, own);
    }
    bool is_too_wide = value.as<Concat>() && sides > most_sides;
    if (is_too_wide && is_sized_late(value)) {
      // Each side is left with only a load.
      for (const Value part : value.operands()) {
        if (sides_[part.id()] > 1 || cost_[part.id()] > load_cost)
          materialised[part.id()] = Materialisation::Looped;
      }
      sides = std::ssize(value.operands());
      is_too_wide = false;
    }
    if (how == Materialisation::Inlined && (is_too_wide || fills_itself(value, false)))
      how = Materialisation::Slotted;

    double cost = cost_of(value);
    int depth = 0;
    for (const Value operand : std::set(value.operands().begin(), value.operands().end())) {
      // What a broadcast repeats is stored if it is costly.
      const double own = cost_[operand.id()];
      cost += value.as<Broadcast>() ? std::min(own, load_cost)
              : value.as<Concat>()  ? own * part_of(value, operand)
                                    : own;
      depth = std::max(depth, depth_[operand.id()] + 1);
    }
    is_constant_[value.id()] = !value.as<Input>() && how != Materialisation::Anchored &&
                               std::ranges::all_of(value.operands(), [&](Value operand) {
                                 return is_constant_[operand.id()];
                               });
    // A loop couldn't compute a group's member, which may need the anchor's unstored result.
    const bool in_group = in_groups_.contains(value);
    if (how == Materialisation::Inlined && !in_group && (forced || depth > deepest_formula))
      how = Materialisation::Looped;
    cost_[value.id()] = how == Materialisation::Inlined ? std::min(cost, launch_cost) : load_cost;
    sides_[value.id()] = how == Materialisation::Inlined ? sides : 0;
    depth_[value.id()] = how == Materialisation::Inlined ? depth : 0;
  }

  // Records what a group reads from outside.
  void add_demands(const Group& group) {
    std::set<Value> inner(group.members.begin(), group.members.end());
    if (group.attention) {
      inner.insert(group.attention->score.begin(), group.attention->score.end());
      inner.insert(group.attention->softmax.begin(), group.attention->softmax.end());
    }
    in_groups_.insert(inner.begin(), inner.end());
    for (const Value member : inner) {
      for (size_t position = 0; position < member.operands().size(); ++position) {
        const Value operand = member.operand(position);
        if (inner.contains(operand)) continue;
        if (is_call(member)) {
          if (!operand.as<Constant>()) needs_a_place_[operand.id()] = true;
          continue;
        }
        if (is_anchor(member) && !(member.as<Reduce>() ? options_.reduce : options_.prologue)) {
          unfused_.insert(viewed(operand));
        }
        const bool is_packed = member.as<MatMul>() || member.as<Conv>() || member.as<Window>();
        const int site = -1 - (3 * group.time + (is_packed ? 1 + static_cast<int>(position) : 0));
        const bool repeats = is_packed && position == 1;
        const double elements = estimate(operand.count()) * (repeats ? packings(member) : 1);
        demands_[operand.id()][site] = {elements, 1, repeats ? elements * packing_slack : 0};
      }
    }
  }

  // What follows from a value's users. Takes the values in reverse order.
  void look_ahead(Value value) {
    Materialisation& how = materialised[value.id()];
    Demands demands = std::move(demands_[value.id()]);
    const bool has_a_place = uses_.is_output(value) || needs_a_place_[value.id()];
    if (how == Materialisation::Inlined &&
        (has_a_place || (!demands.empty() && should_store(value, demands)))) {
      how = Materialisation::Looped;
    }
    if (how == Materialisation::Looped &&
        (fills_itself(value, true) || (has_a_place && lends_its_place(value)))) {
      how = Materialisation::Slotted;
    }

    if (how == Materialisation::Slotted) {
      for (const Value operand : value.operands()) needs_a_place_[operand.id()] = true;
    } else if (how == Materialisation::Looped) {
      pass_on(value, {{value.id(), {estimate(value.count()), 1}}});
    } else if (how == Materialisation::Inlined && !demands.empty()) {
      pass_on(value, demands);
    }
  }

  std::vector<Materialisation> materialised;

 private:
  // How often an anchor reads its right operand.
  static double packings(Value anchor) {
    const Size rows = anchor.as<MatMul>()
                          ? rows_of(anchor, batch_rank_of(anchor))
                          : product(std::span(anchor.shape()).first(anchor.rank() - 1));
    return std::max(std::ceil(estimate(rows) / rows_for_each_packing), 1.0);
  }

  static double part_of(Value whole, Value part) {
    return estimate(part.count()) / std::max(estimate(whole.count()), 1.0);
  }

  // How many elements of an operand are computed for each element of a view, pad or concat.
  static double share_of(Value value, size_t position) {
    const Value operand = value.operand(position);
    if (value.as<Concat>() || (value.as<Pad>() && position == 0)) return part_of(value, operand);
    // What doesn't change along a row is computed once, ahead of the row's loop.
    const bool is_hoisted = value.as<Broadcast>() && value.rank() > 0 && operand.size(-1) == 1;
    return is_hoisted ? typical_lanes / std::max(estimate(value.size(-1)), typical_lanes) : 1;
  }

  // A value's memory must exist when the first of its operands is written into it.
  bool is_sized_late(Value value) const {
    const auto is_late = [&](Value part) {
      return time_of_sizes(part.shape(), grouping_.time_of_size) != no_group;
    };
    return is_late(value) || std::ranges::any_of(value.operands(), is_late);
  }

  // Whether the kernels that produce a concat's operands should write into it. If the concat
  // needn't be stored, that pays only when nothing has to be copied.
  bool fills_itself(Value value, bool stored_anyway) const {
    if (!value.as<Concat>() || !options_.concat) return false;
    if (is_sized_late(value)) return false;
    const auto is_produced = [&](Value operand) {
      return materialised[operand.id()] == Materialisation::Anchored ||
             materialised[operand.id()] == Materialisation::Slotted;
    };
    return stored_anyway ? std::ranges::any_of(value.operands(), is_produced)
                         : std::ranges::all_of(value.operands(), is_produced);
  }

  // Whether `value` is a view of a concat whose producers can write through it.
  bool lends_its_place(Value value) const {
    // A reshape has strides only if its place is contiguous, as an output's is.
    const bool has_strides =
        value.as<Transpose>() || (value.as<Reshape>() && uses_.is_output(value));
    if (!has_strides || !options_.views || is_sized_late(value)) return false;
    const Value source = value.operand(0);
    // The producers would store element by element.
    if (moves_lanes(value) && !options_.is_for_gpu && pays_to_transpose(value) &&
        !provably_at_most(source.size(-1), few_channels))
      return false;
    if (uses_.escapes(source, [&](Value user) { return user == value; })) return false;
    if (source.as<Scatter>()) return value.as<Reshape>() != nullptr;
    return fills_itself(source, true) ||
           (materialised[source.id()] == Materialisation::Inlined && lends_its_place(source));
  }

  bool is_disabled(Value value) const {
    if (unfused_.contains(value)) return true;
    if (value.as<Transpose>() || value.as<Slice>()) return !options_.views;
    if (value.as<Concat>()) return !options_.concat;
    return !is_view(value) && !options_.pointwise;
  }

  bool should_store(Value value, const Demands& demands) {
    if (viewed(value).operands().empty() && !viewed(value).as<Input>()) return false;
    if (is_disabled(value)) return refuse(value, "this fusion is disabled");
    const Demand total = total_of(demands);
    // Storing what a view shows is never dearer than storing the view.
    if (is_view(value)) return false;
    // Narrow weights stay narrow, however many kernels read them.
    if (is_constant_[value.id()] && cost_[value.id()] <= packing_slack && total.slack > 0)
      return false;
    if (total.copies > most_copies) return refuse(value, "too many places use it");
    const double count = estimate(value.count());
    if (!pays_to_store(count, cost_[value.id()], total.elements, total.slack)) return false;
    return refuse(value,
                  fmt::format("each element would be computed about {:.0f} times, which costs "
                              "more than storing it",
                              total.elements / count));
  }

  bool refuse(Value value, const std::string& reason) {
    refusals_.push_back({{value}, "not fused into its users: " + reason});
    return true;
  }

  void pass_on(Value value, const Demands& demands) {
    const Demand total = total_of(demands);
    for (size_t position = 0; position < value.operands().size(); ++position) {
      const Value operand = value.operand(position);
      if (value.as<Concat>() && !options_.concat) unfused_.insert(viewed(operand));
      Demands& wanted = demands_[operand.id()];
      if (value.as<Pointwise>()) {
        wanted.insert(demands.begin(), demands.end());
        continue;
      }
      // Other ops read their operands at an index of their own.
      const double share = share_of(value, position);
      const double slack =
          total.slack + (value.as<Broadcast>() ? total.elements * broadcast_slack : 0);
      Demand& demand = wanted[value.id()];
      demand = demand + Demand{total.elements * share, total.copies, slack * share};
    }
  }

  const Uses& uses_;
  const Grouping& grouping_;
  const FusionOptions& options_;
  std::vector<Refusal>& refusals_;
  std::vector<double> cost_;  // Of an element, with all that is inlined into it.
  std::vector<int> depth_;
  std::vector<int64_t> sides_;  // How many operands of concats its formula chooses between.
  std::vector<bool> is_constant_;
  std::vector<Demands> demands_;
  std::vector<bool> needs_a_place_;
  std::set<Value> in_groups_;
  std::set<Value> unfused_;  // Operands of a kind of fusion that is disabled.
};

}  // namespace

std::vector<Materialisation> materialise(const Graph& graph, const Uses& uses,
                                         const Grouping& grouping, const FusionOptions& options,
                                         const std::set<Value>& forced,
                                         std::vector<Refusal>& refusals) {
  Materialiser materialiser(graph, uses, grouping, options, refusals);
  for (const Group& group : grouping.groups) materialiser.add_demands(group);
  const std::vector<Value>& values = graph.values();
  for (const Value value : values) materialiser.look_back(value, forced.contains(value));
  std::for_each(values.rbegin(), values.rend(),
                [&](Value value) { materialiser.look_ahead(value); });
  return std::move(materialiser.materialised);
}

}  // namespace gw
