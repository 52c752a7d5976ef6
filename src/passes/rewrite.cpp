#include "passes/rewrite.h"

#include <algorithm>

#include "passes/compact.h"
#include "passes/node_table.h"
#include "reference/interpreter.h"

namespace gw::passes {
namespace {

// Rewrites of rewrites that go deeper than this wait for the next sweep, which bounds the stack.
constexpr int deepest_rewrite = 16;
// Real models settle in three or four. The graph is correct after any number.
constexpr int most_sweeps = 32;

Sources first_source(Value value) {
  return value.sources().empty() ? Sources() : Sources{value.sources().front()};
}

// No rule may replace these: the graph's signature, its sizes or its bodies depend on them.
bool is_boundary(Value value) {
  return value.as<Input>() || value.as<ReadSize>() || value.as<Suppress>() || value.as<Part>() ||
         control_of(value.op());
}

bool keeps_channels_last(Value value) {
  if (value.as<MatMul>()) return value.operand(1).rank() == 2;  // As a 1x1 convolution does.
  return !value.as<Reshape>() && !value.as<Transpose>() &&
         (value.operands().empty() || value.rank() == value.operand(0).rank());
}

// One forward pass, which copies a graph and rewrites each node as it arrives. Replaced nodes stay
// behind with no uses. A value's uses include those by nodes that are still to arrive.
class Sweep final : public Context {
 public:
  Sweep(const Graph& source, std::span<const Rule> rules) : source_(source), rules_(rules) {}

  Graph run(bool into_bodies, const Progress& progress) {
    const std::vector<int> uses = count_uses(source_);
    const std::vector<bool> truncated = feeds_integer(source_);
    std::vector<int> returns(uses.size());
    for (const Output& output : source_.outputs()) ++returns[output.value.id()];
    std::vector<Value> copies(uses.size());
    for (const Value value : source_.values()) {
      if (uses[value.id()] == 0 && !value.as<Input>()) continue;
      progress("simplifying", 0, 0);
      std::vector<Value> operands;
      for (const Value operand : value.operands()) operands.push_back(copies[operand.id()]);
      must_round_alike_ = truncated[value.id()];
      is_only_returned_ = returns[value.id()] == uses[value.id()];
      Op op = value.op();
      if (Control* control = into_bodies ? control_of(op) : nullptr) {
        for (auto& body : control->bodies)
          body = std::make_shared<const Graph>(rewrite(*body, rules_, progress));
      }
      copies[value.id()] = emit(op, operands, value.sources(), uses[value.id()], 0);
    }
    for (const Output& output : source_.outputs()) {
      graph_.add_output(output.name, copies[output.value.id()]);
    }
    return compact(graph_, source_, copies);
  }

  bool changed() const { return changed_; }

  bool has_one_use(Value value) const override { return facts_[value.id()].uses == 1; }
  bool is_channels_last(Value value) const override { return facts_[value.id()].channels_last; }
  bool must_round_alike() const override { return must_round_alike_; }
  bool is_only_returned() const override { return is_only_returned_; }
  std::optional<Value> find(const Op& op, const std::vector<Value>& operands) const override {
    const std::optional<Value> found = table_.find(op, operands);
    return found && facts_[found->id()].uses > 0 ? found : std::nullopt;
  }

 private:
  struct Facts {
    int uses = 0;
    bool channels_last = false;
  };

  // The rewritten value of `op`, with `uses` more uses. Takes over one use of each operand.
  Value emit(const Op& op, const std::vector<Value>& operands, const Sources& sources, int uses,
             int depth) {
    const std::optional<Value> known = table_.find(op, operands);
    const Value value = known ? *known : add(op, operands, sources);
    const bool is_settled = facts_[value.id()].uses > 0;
    changed_ = changed_ || is_settled;
    add_uses(value, uses);
    for (const Value operand : operands) add_uses(operand, -1);
    if (is_settled || depth == deepest_rewrite || is_boundary(value)) return value;

    graph_.set_sources({});
    for (const Rule& rule : rules_) {
      const int first_new = static_cast<int>(graph_.values().size());
      const std::optional<Value> draft = rule(value, *this);
      if (!draft || *draft == value || draft->type() != value.type()) continue;
      changed_ = true;
      return replace(value, *draft, first_new, uses, depth + 1);
    }
    return value;
  }

  // Moves `uses` from `value` to `draft`, and emits the nodes of the draft, from `first_new` on.
  Value replace(Value value, Value draft, int first_new, int uses, int depth) {
    const int count = std::max(draft.id() + 1 - first_new, 0);
    std::vector<int> draft_uses(count, 0);
    const auto use = [&](Value used, int times) {
      if (used.id() < first_new) return add_uses(used, times);
      draft_uses[used.id() - first_new] += times;
    };
    use(draft, uses);
    for (int i = count - 1; i >= 0; --i) {
      if (draft_uses[i] == 0) continue;
      for (const Value operand : graph_.values()[first_new + i].operands()) use(operand, 1);
    }
    add_uses(value, -uses);

    std::vector<Value> emitted(count);
    const auto resolve = [&](Value used) {
      return used.id() < first_new ? used : emitted[used.id() - first_new];
    };
    for (int i = 0; i < count; ++i) {
      if (draft_uses[i] == 0) continue;
      const Value node = graph_.values()[first_new + i];
      std::vector<Value> operands = node.operands();
      std::ranges::transform(operands, operands.begin(), resolve);
      const Sources sources = first_source(node.sources().empty() ? value : node);
      emitted[i] = emit(node.op(), operands, sources, draft_uses[i], depth);
    }
    return resolve(draft);
  }

  Value add(const Op& op, const std::vector<Value>& operands, const Sources& sources) {
    graph_.set_sources(sources);
    const Value value = graph_.add(op, operands);
    table_.insert(value);
    facts_.resize(graph_.values().size());
    const bool inherits =
        std::ranges::any_of(operands, [&](Value operand) { return is_channels_last(operand); });
    facts_[value.id()].channels_last =
        value.as<Conv>() || value.as<Window>() || (inherits && keeps_channels_last(value));
    return value;
  }

  // A node uses its operands only while it is in use itself.
  void add_uses(Value value, int change) {
    std::vector<std::pair<Value, int>> pending{{value, change}};
    while (!pending.empty()) {
      const auto [next, amount] = pending.back();
      pending.pop_back();
      int& uses = facts_[next.id()].uses;
      const bool was_used = uses > 0;
      uses += amount;
      if (was_used == (uses > 0)) continue;
      for (const Value operand : next.operands()) pending.emplace_back(operand, was_used ? -1 : 1);
    }
  }

  const Graph& source_;
  std::span<const Rule> rules_;
  Graph graph_;
  NodeTable table_;
  std::vector<Facts> facts_;
  bool must_round_alike_ = false;
  bool is_only_returned_ = false;
  bool changed_ = false;
};

}  // namespace

Graph rewrite(const Graph& graph, std::span<const Rule> rules, const Progress& progress) {
  Graph result;
  for (int count = 0; count < most_sweeps; ++count) {
    Sweep sweep(count == 0 ? graph : result, rules);
    result = sweep.run(/*into_bodies=*/count == 0, progress);
    if (!sweep.changed()) break;
  }
  return result;
}

Value rebuild(Value original, Op op, std::vector<Value> operands) {
  Graph& graph = original.graph();
  graph.set_sources(first_source(original));
  const Value value = graph.add(std::move(op), std::move(operands));
  graph.set_sources({});
  return value;
}

}  // namespace gw::passes
