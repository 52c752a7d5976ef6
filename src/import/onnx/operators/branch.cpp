// If. It stays a choice at run time where both branches can be translated and give results of one
// kind and rank. Otherwise one branch is taken in place, as an assumption.
#include <algorithm>
#include <optional>

#include "base/error.h"
#include "import/common/equal_sizes.h"
#include "import/onnx/operators.h"

namespace gw::onnx {
namespace {

struct Arm {
  std::optional<ops::Body> body;  // Nothing if it is invalid at these sizes, and so mustn't run.
  Data results;
  std::string failure;
};

std::string_view attribute_for(bool holds) { return holds ? "then_branch" : "else_branch"; }

// What a branch needs of the inputs' sizes holds only there, so it learns that for itself.
Arm translate_arm(OnnxNode& node, Value origin, bool holds) {
  Guesses& guesses = node.guesses();
  const size_t earlier_guesses = guesses.count();
  std::optional<EqualSizes> equal(guesses.inputs());
  std::string first_failure;
  while (true) {
    Arm arm{ops::Body(origin, equal->replacements())};
    Graph& graph = arm.body->graph();
    for (const Requirement& fact : equal->facts()) graph.require(fact);
    try {
      arm.results = node.subgraph(attribute_for(holds), {}, &*arm.body);
    } catch (const Unsupported&) {
      throw;
    } catch (const Error& error) {
      arm.failure = error.what();
    }
    guesses.spend(graph);
    if (equal->learn(graph)) continue;
    if (arm.failure.empty()) {
      for (const std::string& words : equal->assumed()) guesses.note_assumption(words);
      return arm;
    }
    if (first_failure.empty()) first_failure = arm.failure;
    if (!guesses.try_others(earlier_guesses)) return {.failure = first_failure};
    equal.emplace(guesses.inputs());
  }
}

std::optional<int> rank_of(const Datum& datum) {
  if (datum.tensor) return datum.tensor.rank();
  if (!datum.sequence) return std::nullopt;
  if (!datum.sequence->listed.empty()) return datum.sequence->listed[0].rank();
  return datum.sequence->pool ? std::optional(datum.sequence->pool->form.rank()) : std::nullopt;
}

bool are_alike(const Datum& lhs, const Datum& rhs) {
  if (bool{lhs.tensor} != bool{rhs.tensor} || bool{lhs} != bool{rhs}) return false;
  if (lhs.sequence && !lhs.sequence->pool && !rhs.sequence.value().pool &&
      lhs.sequence->listed.size() == rhs.sequence.value().listed.size()) {
    return std::ranges::equal(lhs.sequence->listed, rhs.sequence.value().listed, {}, &Value::rank,
                              &Value::rank);
  }
  return !rank_of(lhs) || !rank_of(rhs) || rank_of(lhs) == rank_of(rhs);
}

int total_rank(const Data& data) {
  int total = 0;
  for (const Datum& datum : data) total += rank_of(datum).value_or(0);
  return total;
}

// The tensors that hold a datum.
std::vector<Value*> parts_of(Datum& datum) {
  if (datum.tensor) return {&datum.tensor};
  std::vector<Value*> parts;
  if (!datum.sequence) return parts;
  if (std::optional<Pool>& pool = datum.sequence->pool) parts = {&pool->data, &pool->table};
  for (Value& value : datum.sequence->listed) parts.push_back(&value);
  return parts;
}

std::vector<Value> tensors_in(Data& data) {
  std::vector<Value> values;
  for (Datum& datum : data) {
    for (const Value* part : parts_of(datum)) values.push_back(*part);
  }
  return values;
}

// Sequences are pooled, unless they are lists of one length.
void match_sequences(Sequence& some, ops::Body& first, Sequence& others, ops::Body& second) {
  if (some.is_list() && others.is_list() && some.length() == others.length()) return;
  const ElementForm form = common_form(seen_from_outside(form_of(some), first),
                                       seen_from_outside(form_of(others), second))
                               .value();
  some = {pooled(first.graph(), some, form)};
  others = {pooled(second.graph(), others, form)};
}

Data choose_at_run_time(OnnxNode& node, Value condition, Arm& first, Arm& second) {
  for (size_t i = 0; i < first.results.size(); ++i) {
    if (!first.results[i].sequence) continue;
    match_sequences(first.results[i].sequence.value(), first.body.value(),
                    second.results[i].sequence.value(), second.body.value());
  }
  const std::vector<Value> chosen =
      ops::branch(condition, {first.body.value(), tensors_in(first.results)},
                  {second.body.value(), tensors_in(second.results)}, node.symbols());
  auto next = chosen.begin();
  for (Datum& datum : first.results) {
    for (Value* part : parts_of(datum)) *part = *next++;
  }
  return first.results;
}

Question which_branch(OnnxNode& node, Value condition, const Arm& first, const Arm& second) {
  const bool is_open = first.body && second.body;
  const std::string reason =
      is_open ? "the branches give results of different ranks"
              : fmt::format("the other branch fails ({})", first.failure + second.failure);
  // Exporters guard a squeeze with an If, and its author expected the axis to go.
  const bool is_likely =
      is_open ? total_rank(first.results) <= total_rank(second.results) : first.body.has_value();
  Dims candidates = is_likely ? Dims{1, 0} : Dims{0, 1};
  if (!is_open) candidates.pop_back();
  return {"branch", node.symbols().read(condition), candidates,
          yes_or_no("the condition is true, as " + reason, "the condition is false, as " + reason)};
}

Data take_branch(OnnxNode& node, bool holds) {
  node.ignore(attribute_for(!holds));
  return node.subgraph(attribute_for(holds), {});
}

Results choose(OnnxNode& node) {
  const Value condition = node.scalar(0);
  if (const std::optional<Tensor> holds = node.known().tensor(condition))
    return take_branch(node, holds->integer_at(0) != 0);
  const Value origin = scalar(node.graph(), DType::Bool, 1);
  Arm first = translate_arm(node, origin, true);
  Arm second = translate_arm(node, origin, false);
  if (!first.body && !second.body) throw Error(first.failure);
  if (first.body && second.body) {
    if (first.results.size() != second.results.size())
      fail("the branches give {} and {} results", first.results.size(), second.results.size());
    if (std::ranges::equal(first.results, second.results, are_alike))
      return choose_at_run_time(node, condition, first, second);
  }
  return take_branch(
      node, node.guesses().answer(node.graph(), which_branch(node, condition, first, second)) != 0);
}

}  // namespace

Operators branch_operators() { return {{"If", choose}}; }

}  // namespace gw::onnx
