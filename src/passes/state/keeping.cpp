#include "passes/state/keeping.h"

#include <fmt/format.h>

#include <algorithm>

#include "graph/builder.h"
#include "passes/state/growth.h"
#include "passes/translate.h"

namespace gw::passes {
namespace {

bool hands_on(const Graph& graph, const Pair& pair) {
  const Value past = graph.inputs()[pair.input];
  return graph.outputs()[pair.output].value == past && past.rank() > 0;
}

// One branch hands the state on, and the other makes it afresh.
bool is_filled_once(const Control& control, const Pair& pair) {
  const auto fits = [&](size_t side) {
    return hands_on(*control.bodies[side], pair) && !reads(*control.bodies[1 - side], pair.input);
  };
  return fits(0) || fits(1);
}

}  // namespace

Graph with_dummies(const Graph& graph, std::span<const Pair> pairs) {
  std::map<Value, std::vector<Pair>> in_branches;
  for (const Pair& pair : pairs) {
    const std::optional<Pair> inner = pair_in_branches(graph, pair);
    if (!inner) continue;
    const Value choice = graph.outputs()[pair.output].value.operand(0);
    if (is_filled_once(*choice.as<If>(), *inner)) in_branches[choice].push_back(*inner);
  }
  Graph result =
      translate(graph, [&](Graph& to, Value original, Op op, std::vector<Value> operands) {
        if (auto* part = std::get_if<Part>(&op))
          part->type = control_of(operands[0].op())->results[part->index];
        if (const auto found = in_branches.find(original); found != in_branches.end()) {
          Control& control = *control_of(op);
          for (auto& body : control.bodies)
            body = std::make_shared<const Graph>(with_dummies(*body, found->second));
          for (const Pair& pair : found->second) {
            Size& size = control.results[pair.output].shape[0];
            if (size.as_symbol() && std::ranges::count(control.defines, *size.as_symbol()) > 0)
              continue;
            const std::string& name = original.operand(pair.input + 1).as<Input>()->name;
            size = Size::symbol(
                control.defines.emplace_back(fmt::format("{}_kept{}", name, original.id())));
          }
        }
        return to.add(std::move(op), std::move(operands));
      });

  std::vector<Output> outputs = result.outputs();
  for (const Pair& pair : pairs) {
    if (!hands_on(result, pair)) continue;
    Value& value = outputs[pair.output].value;
    Shape shape = value.shape();
    shape[0] = 0;
    value = broadcast_to(scalar_like(value, 0), shape);
  }
  result.clear_outputs();
  for (const auto& [name, value] : outputs) result.add_output(name, value);
  return result;
}

bool may_follow_from_input(const Graph& graph, const Pair& pair) {
  const Value present = graph.outputs()[pair.output].value;
  if (present.count() == 0) return false;
  const std::optional<Pair> inner = pair_in_branches(graph, pair);
  if (!inner) return reads(graph, pair.input);
  return std::ranges::any_of(present.operand(0).as<If>()->bodies, [&](const auto& body) {
    return may_follow_from_input(*body, *inner);
  });
}

std::vector<Value> alternatives(Value output) {
  const auto* part = output.as<Part>();
  if (!part || !output.operand(0).as<If>()) return {output};
  std::vector<Value> all;
  for (const auto& body : output.operand(0).as<If>()->bodies)
    std::ranges::copy(alternatives(body->outputs()[part->index].value), std::back_inserter(all));
  return all;
}

}  // namespace gw::passes
