#include "passes/state/growth.h"

#include <algorithm>

#include "graph/builder.h"
#include "passes/narrow.h"
#include "passes/optimise.h"

namespace gw::passes {
namespace {

using Symbols = std::set<std::string>;

// By nodes and as an output.
int64_t count_uses(const Graph& graph, Value value) {
  int64_t uses = std::ranges::count(graph.outputs(), value, &Output::value);
  for (const Value user : graph.values()) uses += std::ranges::count(user.operands(), value);
  return uses;
}

bool only_moves(Value value) {
  return is_view(value) || value.as<Concat>() || value.as<Gather>() || value.is(Fn::Cast);
}

Value moved_part(Value whole, int axis, const Size& start, const Size& length) {
  const auto may_narrow = [](Value value, const std::set<Value>&) { return only_moves(value); };
  return narrow({{whole, axis, start, length}}, may_narrow)[0];
}

// Copies the moves that make `present`. Its first input is `past`, and what is computed is another.
Value copy_moves(Value present, Value past, Graph& to) {
  std::map<Value, Value> copies{{past, to.add(past.op())}};
  std::set<Value> moves;
  for (std::vector<Value> pending{present}; !pending.empty();) {
    const Value value = pending.back();
    pending.pop_back();
    if (value != past && moves.insert(value).second && only_moves(value))
      pending.insert(pending.end(), value.operands().begin(), value.operands().end());
  }
  for (const Value value : moves) {
    if (!only_moves(value) && !value.as<Constant>()) {
      copies[value] = to.add(Input{std::to_string(value.id()), value.type()});
      continue;
    }
    std::vector<Value> operands = value.operands();
    for (Value& operand : operands) operand = copies.at(operand);
    copies[value] = to.add(value.op(), std::move(operands));
  }
  return copies.at(present);
}

// The passes do the proving, so any spelling that they see through counts.
bool starts_with(Value present, Value past, int axis) {
  if (!provably_at_most(past.size(axis), present.size(axis))) return false;
  Graph probe;
  probe.add_output("start", moved_part(copy_moves(present, past, probe), axis, 0, past.size(axis)));
  const auto gives_past = [](const Graph& graph) {
    Value start = graph.outputs()[0].value;
    // The rows of a cache that passes through a narrower type have all been rounded to it before.
    if (start.is(Fn::Cast) && start.operand(0).is(Fn::Cast) && is_float(start.operand(0).dtype()))
      start = start.operand(0).operand(0);
    return start == graph.inputs()[0];
  };
  return gives_past(probe) || gives_past(optimise(probe));
}

std::optional<Growth> joined(Value present, Value past, const Symbols& known) {
  for (int axis = 0; axis < past.rank(); ++axis) {
    const Size& length = present.size(axis);
    if (past.size(axis).as_symbol() && length != past.size(axis) && follows_from(length, known) &&
        starts_with(present, past, axis))
      return Growth{Growth::How::Joined, axis, length};
  }
  return std::nullopt;
}

std::optional<Growth> scattered(const Graph& graph, Value present, Value past,
                                const Symbols& known) {
  const Scatter& scatter = *present.as<Scatter>();
  const Value data = present.operand(0);
  if (scatter.reduction || count_uses(graph, past) != 1 || count_uses(graph, data) != 1 ||
      std::ranges::count(graph.outputs(), present, &Output::value) != 1)
    return std::nullopt;
  if (data == past) return Growth{Growth::How::Scattered};

  // The padding must be zeros, after the last of the axes that the indices pick from.
  const auto* pad = data.as<Pad>();
  const int axis = scatter.axis + static_cast<int>(present.operands().size()) - 3;
  if (!pad || data.operand(0) != past) return std::nullopt;
  const std::optional<Tensor> fill = splat_of(data.operand(1));
  Pad expected{Shape(past.rank(), 0), Shape(past.rank(), 0)};
  expected.after[axis] = pad->after[axis];
  if (*pad != expected || !fill || fill->double_at(0) != 0) return std::nullopt;
  if (!past.size(axis).as_symbol()) return Growth{Growth::How::Scattered};

  // Where only the run tells the length, it can't pass the rows that are written.
  const Size& length = present.size(axis);
  const Size room =
      follows_from(length, known) ? length : past.size(axis) + present.operand(2).size(-1);
  if (!follows_from(room, known)) return std::nullopt;
  return Growth{Growth::How::Scattered, axis, room};
}

std::optional<Growth> branched(const Control& control, const Pair& inner, const Symbols& known) {
  Growth whole{Growth::How::Branched};
  for (const auto& body : control.bodies) {
    const std::optional<Growth> own = find_growth(*body, inner, known);
    if (own && (!own->axis || own->axis != whole.axis.value_or(*own->axis))) return std::nullopt;
    if (!own && (reads(*body, inner.input) || body->outputs()[inner.output].value.count() == 0))
      return std::nullopt;
    if (own) whole.axis = own->axis;
    whole.branches.push_back(own.value_or(Growth{Growth::How::Replaced}));
  }
  if (!whole.axis) return std::nullopt;
  for (size_t i = 0; i < whole.branches.size(); ++i) {
    Growth& own = whole.branches[i];
    if (own.how == Growth::How::Replaced) {
      own.axis = whole.axis;
      own.room = control.bodies[i]->outputs()[inner.output].value.size(*whole.axis);
    }
    whole.room = max(whole.room, own.room);
  }
  return follows_from(whole.room, known) ? std::optional(whole) : std::nullopt;
}

}  // namespace

bool follows_from(const Size& size, const Symbols& known) {
  Symbols used;
  collect_symbols(size, used);
  return std::ranges::includes(known, used);
}

bool reads(const Graph& graph, size_t input) {
  return count_uses(graph, graph.inputs()[input]) > 0;
}

std::optional<Pair> pair_in_branches(const Graph& graph, const Pair& pair) {
  const Value past = graph.inputs()[pair.input];
  const Value present = graph.outputs()[pair.output].value;
  if (!present.as<Part>() || !present.operand(0).as<If>() || count_uses(graph, past) != 1 ||
      count_uses(graph, present) != 1)
    return std::nullopt;
  const auto arguments = std::span(present.operand(0).operands()).subspan(1);
  const auto found = std::ranges::find(arguments, past);
  if (found == arguments.end()) return std::nullopt;
  return Pair{static_cast<size_t>(found - arguments.begin()),
              static_cast<size_t>(present.as<Part>()->index)};
}

std::optional<Growth> find_growth(const Graph& graph, const Pair& pair, const Symbols& known) {
  const Value past = graph.inputs()[pair.input];
  const Value present = graph.outputs()[pair.output].value;
  if (const std::optional<Pair> inner = pair_in_branches(graph, pair))
    return branched(*control_of(present.operand(0).op()), *inner, known);
  return present.as<Scatter>() ? scattered(graph, present, past, known)
                               : joined(present, past, known);
}

Value appended_rows(Value present, int axis, const Size& past) {
  return moved_part(present, axis, past, present.size(axis) - past);
}

}  // namespace gw::passes
