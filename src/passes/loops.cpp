#include "passes/loops.h"

#include <algorithm>
#include <array>

#include "passes/compact.h"
#include "passes/loops/edits.h"
#include "passes/loops/pace.h"
#include "passes/translate.h"

namespace gw::passes {
namespace {

// A value leaves one level of nesting in each round. The graph is correct after any number.
constexpr int most_rounds = 8;

// Earlier edits go first.
constexpr std::array<LoopEdit, 5> lightening{capture_unchanged, embed_constants, count_by_trip,
                                             drop_unused, scatter_afterwards};
constexpr std::array<LoopEdit, 2> hoisting{hoist_invariants, batch_products};

bool has_control(const Graph& graph) {
  return std::ranges::any_of(graph.values(),
                             [](Value value) { return control_of(value.op()) != nullptr; });
}

void collect_size_names(const Graph& graph, std::set<std::string>& names) {
  for (const Value input : graph.inputs()) {
    for (const Size& size : input.shape()) collect_symbols(size, names);
  }
  for (const Value value : graph.values()) {
    for (const std::string& name : symbols_defined_by(value.op())) names.insert(name);
    if (const Control* control = control_of(value.op())) {
      for (const auto& body : control->bodies) collect_size_names(*body, names);
    }
  }
}

// if(c, x, constant) -> if(c, x), with a copy of the constant in each branch
bool embed_in_branches(If& branch, std::vector<Value>& operands) {
  std::map<size_t, Value> constants;  // By the number of the argument.
  std::vector<Value> kept{operands[0]};
  for (size_t i = 0; i + 1 < operands.size(); ++i) {
    const Value given = operands[i + 1];
    const auto takes_as_it_is = [&](const auto& body) {
      return body->inputs()[i].type() == given.type();
    };
    if (std::ranges::all_of(branch.bodies, takes_as_it_is) && is_plain_constant(given)) {
      constants[i] = given;
    } else {
      kept.push_back(given);
    }
  }
  if (constants.empty()) return false;
  for (auto& body : branch.bodies) {
    size_t arguments = 0;
    const auto embed = [&](Graph& to, Value original, Op op, std::vector<Value> inner) {
      const auto found = original.as<Input>() ? constants.find(arguments++) : constants.end();
      return found == constants.end() ? to.add(std::move(op), std::move(inner))
                                      : Copier(to)(found->second);
    };
    body = std::make_shared<const Graph>(translate(*body, embed));
  }
  operands = std::move(kept);
  return true;
}

// One pass over a graph and its bodies, from the outside in.
class Round {
 public:
  explicit Round(bool hoists) : hoists_(hoists) {}

  std::optional<Graph> run(const Graph& graph) {
    if (!has_control(graph)) return std::nullopt;
    collect_size_names(graph, size_names_);
    Graph result = edited(graph);
    return changed_ ? std::optional(std::move(result)) : std::nullopt;
  }

 private:
  // For a loop that has changed, what each of its used results has become, by index.
  using Results = std::map<int, Value>;

  Graph edited(const Graph& source) {
    const std::vector<int> uses = count_uses(source);
    std::map<Value, Results> results;
    for (const Value value : source.values()) {
      if (value.as<Part>() && uses[value.id()] > 0)
        results[value.operand(0)][value.as<Part>()->index] = Value();
    }
    return translate(source, [&](Graph& to, Value original, Op op, std::vector<Value> operands) {
      if (uses[original.id()] == 0 && !original.as<Input>()) return Value();
      if (const auto* part = original.as<Part>()) {
        if (const Value result = results[original.operand(0)][part->index]) return result;
      }
      if (original.as<Loop>()) {
        if (const Value loop = add_edited(original, operands, results[original])) return loop;
      }
      if (auto* branch = std::get_if<If>(&op)) changed_ |= embed_in_branches(*branch, operands);
      if (Control* control = control_of(op)) edit_bodies(*control);
      return to.add(std::move(op), std::move(operands));
    });
  }

  void edit_bodies(Control& control) {
    for (auto& body : control.bodies) {
      if (has_control(*body)) body = std::make_shared<const Graph>(edited(*body));
    }
  }

  // Null if no edit applies.
  Value add_edited(Value original, const std::vector<Value>& operands, Results& results) {
    const Loop& loop = *original.as<Loop>();
    std::vector<LoopDraft::Receiver> receivers(loop.results.size());
    for (auto& entry : results)
      receivers[entry.first] = [place = &entry.second](Value result) { *place = result; };
    LoopDraft draft(loop, operands, original.sources(), std::move(receivers), size_names_);

    const auto applies = [&](LoopEdit edit) { return edit(draft); };
    const auto edit_once = [&] {
      return std::ranges::any_of(lightening, applies) ||
             (hoists_ && std::ranges::any_of(hoisting, applies));
    };
    if (!edit_once()) return {};
    changed_ = true;
    do {
      draft.tidy();
    } while (edit_once());
    return std::move(draft).add_to_outer([&](Control& control) { edit_bodies(control); });
  }

  bool hoists_;
  bool changed_ = false;
  std::set<std::string> size_names_;
};

}  // namespace

std::optional<Graph> lighten_loops(const Graph& graph) {
  std::optional<Graph> result;
  for (int round = 0; round < most_rounds; ++round) {
    std::optional<Graph> next = Round(/*hoists=*/false).run(result ? *result : graph);
    if (!next) break;
    result = std::move(next);
  }
  return result;
}

Graph hoist_from_loops(Graph graph, std::span<const Rule> rules, const Progress& progress) {
  for (int round = 0; round < most_rounds; ++round) {
    const std::optional<Graph> next = Round(/*hoists=*/true).run(graph);
    if (!next) break;
    graph = rewrite(*next, rules, progress);
  }
  return graph;
}

}  // namespace gw::passes
