#include "passes/state/pairs.h"

#include <fmt/format.h>

#include <algorithm>
#include <initializer_list>
#include <set>

#include "base/error.h"
#include "base/random_key.h"

namespace gw::passes {
namespace {

using Names = std::vector<std::string>;

size_t position_of(const Names& names, const std::string& name, std::string_view role) {
  const auto found = std::ranges::find(names, name);
  if (found == names.end()) {
    fail("state: the model has no {0} named '{1}'. Its {0}s are: '{2}'", role, name,
         fmt::join(names, "', '"));
  }
  return found - names.begin();
}

// What follows `tense` and an optional "_key_values" in a name, with one kind of separator.
std::optional<std::string> entry_of(std::string name, std::string_view tense) {
  std::ranges::replace(name, '.', '_');
  if (!name.starts_with(tense)) return std::nullopt;
  name.erase(0, tense.size());
  constexpr std::string_view both = "_key_values";
  if (name.starts_with(both)) name.erase(0, both.size());
  return name.empty() || name[0] == '_' ? std::optional(name) : std::nullopt;
}

std::vector<Pair> usual_pairs(const Names& inputs, const Names& outputs) {
  std::map<std::string, size_t> presents;
  for (size_t output = 0; output < outputs.size(); ++output) {
    if (const auto entry = entry_of(outputs[output], "present")) presents.emplace(*entry, output);
  }
  std::vector<Pair> pairs;
  for (size_t input = 0; input < inputs.size(); ++input) {
    const std::optional<std::string> entry = entry_of(inputs[input], "past");
    if (entry && presents.contains(*entry)) pairs.push_back({input, presents.at(*entry)});
  }
  if (pairs.empty()) {
    fail(
        "state: no input is named like 'past_key_values.0.key' with an output like "
        "'present.0.key', so name the pairs yourself. The inputs are '{}', and the outputs '{}'",
        fmt::join(inputs, "', '"), fmt::join(outputs, "', '"));
  }
  return pairs;
}

}  // namespace

std::vector<Pair> find_pairs(const Graph& graph, const StateOptions& options) {
  Names inputs;
  for (const Value input : graph.inputs()) inputs.push_back(input.as<Input>()->name);
  std::erase(inputs, random_key_name);
  Names outputs;
  for (const Output& output : graph.outputs()) outputs.push_back(output.name);

  std::vector<Pair> pairs =
      options.pairs_usual_names ? usual_pairs(inputs, outputs) : std::vector<Pair>();
  for (const auto& [input, output] : options.pairs)
    pairs.push_back({position_of(inputs, input, "input"), position_of(outputs, output, "output")});
  std::ranges::sort(pairs, {}, &Pair::input);

  std::set<size_t> used_inputs;
  std::set<size_t> used_outputs;
  for (const auto& [input, output] : pairs) {
    if (!used_inputs.insert(input).second)
      fail("state: the input '{}' is in two pairs", inputs[input]);
    if (!used_outputs.insert(output).second)
      fail("state: the output '{}' is in two pairs", outputs[output]);
    const Type& past = graph.inputs()[input].type();
    const Type& present = graph.outputs()[output].value.type();
    if (past.dtype == present.dtype && past.shape.size() == present.shape.size()) continue;
    fail("state: the output '{}' is {}{}, so it can't be fed to the input '{}', which is {}{}",
         outputs[output], long_name(present.dtype), to_string(present.shape), inputs[input],
         long_name(past.dtype), to_string(past.shape));
  }
  return pairs;
}

}  // namespace gw::passes
