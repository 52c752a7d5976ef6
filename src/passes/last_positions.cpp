#include "passes/last_positions.h"

#include <fmt/format.h>

#include <algorithm>

#include "base/error.h"
#include "passes/narrow.h"
#include "passes/rewrite.h"
#include "passes/translate.h"

namespace gw {
namespace {

using namespace passes;

constexpr int position_axis = 1;

Graph narrowed(const Graph& graph, const std::set<size_t>& outputs);

std::set<Value> other_outputs(const Graph& graph, const std::set<size_t>& outputs) {
  std::set<Value> others;
  for (size_t index = 0; index < graph.outputs().size(); ++index) {
    if (!outputs.contains(index)) others.insert(graph.outputs()[index].value);
  }
  return others;
}

// Narrows the results of an If in its branches, where nothing else needs them.
Graph with_narrowed_branches(const Graph& graph, const std::set<size_t>& outputs) {
  const std::vector<std::vector<Value>> users = users_of(graph);
  const std::set<Value> others = other_outputs(graph, outputs);
  std::map<Value, std::set<size_t>> results;
  for (const size_t index : outputs) {
    const Value value = graph.outputs()[index].value;
    if (value.as<Part>() && value.operand(0).as<If>() && users[value.id()].empty() &&
        !others.contains(value))
      results[value.operand(0)].insert(value.as<Part>()->index);
  }
  return translate(graph, [&](Graph& to, Value original, Op op, std::vector<Value> operands) {
    if (auto* part = std::get_if<Part>(&op))
      part->type = control_of(operands[0].op())->results[part->index];
    if (const auto found = results.find(original); found != results.end()) {
      Control& control = *control_of(op);
      for (auto& body : control.bodies)
        body = std::make_shared<const Graph>(narrowed(*body, found->second));
      for (const size_t result : found->second) {
        Size& size = control.results[result].shape[position_axis];
        if (!size.as_symbol() || std::ranges::count(control.defines, *size.as_symbol()) == 0)
          size = 1;
      }
    }
    return to.add(std::move(op), std::move(operands));
  });
}

Graph narrowed(const Graph& graph, const std::set<size_t>& outputs) {
  Graph result = with_narrowed_branches(graph, outputs);
  const std::vector<std::vector<Value>> users = users_of(result);
  const std::set<Value> others = other_outputs(result, outputs);
  std::vector<Output> all = result.outputs();
  std::vector<Wanted> parts;
  for (const size_t index : outputs) {
    const Value value = all[index].value;
    parts.push_back({value, position_axis, value.size(position_axis) - 1, 1});
  }
  // What is computed whole anyway isn't computed again.
  const std::vector<Value> last = narrow(parts, [&](Value value, const std::set<Value>& done) {
    const auto is_done = [&](Value user) { return done.contains(user); };
    return !others.contains(value) && std::ranges::all_of(users[value.id()], is_done);
  });
  auto next = last.begin();
  for (const size_t index : outputs) all[index].value = *next++;
  result.clear_outputs();
  for (const auto& [name, value] : all) result.add_output(name, value);
  return rewrite(result, {});
}

}  // namespace

Graph with_last_positions(const Graph& graph, std::span<const std::string> outputs) {
  const std::vector<Output>& all = graph.outputs();
  std::set<size_t> chosen;
  Graph whole = rewrite(graph, {});
  for (const std::string& name : outputs) {
    const auto found = std::ranges::find(all, name, &Output::name);
    if (found == all.end()) {
      std::vector<std::string> names(all.size());
      std::ranges::transform(all, names.begin(), &Output::name);
      fail("last: there is no output named '{}'. The outputs are: '{}'", name,
           fmt::join(names, "', '"));
    }
    if (found->value.rank() <= position_axis || found->value.size(position_axis) == 0) {
      fail("last: the output '{}' has the shape {}, and so no position along a second axis", name,
           to_string(found->value.shape()));
    }
    chosen.insert(found - all.begin());
    if (const Size& positions = found->value.size(position_axis); positions.as_symbol()) {
      whole.require({Requirement::Kind::AtMost, 1, positions,
                     fmt::format("the last position of '{}' needs one at least", name)});
    }
  }
  Graph result = narrowed(whole, chosen);
  result.axis_names = graph.axis_names;
  result.assumptions = graph.assumptions;
  return result;
}

}  // namespace gw
