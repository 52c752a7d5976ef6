#include "passes/state.h"

#include <algorithm>

#include "base/error.h"
#include "base/random_key.h"
#include "passes/rewrite.h"
#include "passes/state/buffers.h"
#include "passes/state/first_sizes.h"
#include "passes/state/keeping.h"

namespace gw {
namespace {

using namespace passes;
using Update = State::Update;

Graph with_ports(const Graph& graph, const std::vector<Value>& inputs,
                 const std::vector<Output>& outputs) {
  Graph result;
  result.metadata = graph.metadata;
  for (const Requirement& requirement : graph.requirements()) result.require(requirement);
  std::vector<Value> copies(graph.values().size());
  for (const Value input : inputs) copies[input.id()] = result.add(input.op());
  for (const Value value : graph.values()) {
    if (value.as<Input>()) continue;
    std::vector<Value> operands = value.operands();
    for (Value& operand : operands) operand = copies[operand.id()];
    result.set_sources(value.sources());
    copies[value.id()] = result.add(value.op(), std::move(operands));
  }
  for (const auto& [name, value] : outputs) result.add_output(name, copies[value.id()]);
  return result;
}

// From the order that `with_buffers` leaves to the one that State describes.
Graph with_states_last(const Graph& graph, std::span<const Pair> pairs,
                       std::span<const State> states) {
  std::vector<Value> inputs;
  std::vector<Value> own;
  std::vector<Value> buffers;
  auto next = graph.inputs().begin();
  for (size_t position = 0; next != graph.inputs().end(); ++position) {
    const bool is_state = own.size() < pairs.size() && pairs[own.size()].input == position;
    const int count = is_state ? states[own.size()].buffers : 0;
    (is_state ? own : inputs).push_back(*next++);
    for (int part = 0; part < count; ++part) buffers.push_back(*next++);
  }
  const bool has_key = !inputs.empty() && inputs.back().as<Input>()->name == random_key_name;
  std::ranges::copy(buffers, std::back_inserter(own));
  inputs.insert(inputs.end() - int{has_key}, own.begin(), own.end());

  const std::span all(graph.outputs());
  std::vector<Output> outputs;
  for (size_t position = 0; position < all.size() - buffers.size(); ++position) {
    if (std::ranges::count(pairs, position, &Pair::output) == 0) outputs.push_back(all[position]);
  }
  for (const Pair& pair : pairs) outputs.push_back(all[pair.output]);
  std::ranges::copy(all.last(buffers.size()), std::back_inserter(outputs));
  return with_ports(graph, inputs, outputs);
}

Buffered buffered(Value past, const Pair& pair, const Growth& growth, std::optional<DType> type,
                  const std::set<std::string>& symbols) {
  Buffered state{pair, growth, 0, past.dtype(), false};
  if (!growth.axis) return state;
  // States of one length have one capacity, which leaves a run fewer sizes to work out.
  std::string capacity = "room for " + *past.size(*growth.axis).as_symbol();
  while (symbols.contains(capacity)) capacity += '\x1f';
  state.capacity = Size::symbol(capacity);
  if (!type || !is_float(past.dtype()) || byte_width(past.dtype()) == 1) return state;
  // A scale for each line would be for one element, where the lines themselves grow.
  state.has_scales = type == DType::I8 && *growth.axis + 1 < past.rank();
  if (state.has_scales || byte_width(past.dtype()) > 2)
    state.stored = state.has_scales ? DType::I8 : DType::F16;
  return state;
}

}  // namespace

StatefulGraph with_state(const Graph& source, const StateOptions& options) {
  const std::vector<Pair> pairs = find_pairs(source, options);
  const Graph graph = with_dummies(rewrite(source, {}), pairs);
  std::set<std::string> known;
  for (const Value input : graph.inputs()) {
    for (const Size& size : input.shape()) collect_symbols(size, known);
  }

  const FirstSizes first_sizes(graph, source.axis_names, pairs);
  std::vector<State> states;
  std::vector<Buffered> in_place;
  for (const Pair& pair : pairs) {
    const auto& [name, present] = graph.outputs()[pair.output];
    State& state = states.emplace_back(State{.output = name});
    const auto is_dummy = [](Value result) { return result.count() == 0; };
    if (std::ranges::any_of(alternatives(present), is_dummy)) {
      state.update = Update::ReplaceUnlessEmpty;
      state.follows_from_itself = may_follow_from_input(graph, pair);
    } else if (const std::optional<Growth> growth = find_growth(graph, pair, known)) {
      in_place.push_back(buffered(graph.inputs()[pair.input], pair, *growth, options.type, known));
      state.update = growth->axis ? Update::Append : Update::Overwrite;
      state.axis = growth->axis;
      state.buffers = in_place.back().buffers();
      state.room = growth->room;
    }
    first_sizes.find(pair, state);
  }
  if (options.type && std::ranges::count(states, Update::Append, &State::update) == 0)
    fail("a state type is for states that grow in place, but this model has none");

  Graph result = with_states_last(with_buffers(graph, in_place), pairs, states);
  result.axis_names = source.axis_names;
  result.assumptions = source.assumptions;
  return {std::move(result), std::move(states)};
}

}  // namespace gw
