#include "tests/random/shrink.h"

#include <set>

#include "graph/verify.h"
#include "tests/random/edit.h"

namespace gw::random {
namespace {

// Each of these makes a graph simpler, so shrinking ends.
std::vector<Edit> simplifications(const Trial& trial) {
  const std::vector<Value> outputs = outputs_of(trial.graph);
  std::vector<Edit> edits;
  for (int i = 0; i < std::ssize(outputs); ++i) {
    if (outputs.size() > 1) {
      std::vector<Value>& fewer = edits.emplace_back(outputs).outputs;
      fewer.erase(fewer.begin() + i);
    }
    for (const Value operand : outputs[i].operands()) {
      if (!control_of(operand.op())) edits.emplace_back(outputs).outputs[i] = operand;
    }
  }
  const std::vector<Value>& values = trial.graph.values();
  for (auto value = values.rbegin(); value != values.rend(); ++value) {
    if (!value->as<Input>() && !control_of(value->op())) edits.push_back({outputs, *value});
    for (const Value operand : value->operands()) {
      if (operand.type() == value->type() && !value->as<Part>() && !control_of(value->op()))
        edits.push_back({outputs, *value, operand});
    }
  }
  std::set<std::string> symbols;
  for (const Value input : trial.graph.inputs()) {
    for (const Size& size : input.shape()) collect_symbols(size, symbols);
  }
  for (const std::string& symbol : symbols) {
    edits.push_back({.outputs = outputs, .fixed = {{symbol, trial.runs[0].at(symbol)}}});
  }
  return edits;
}

class Shrinker {
 public:
  Shrinker(Trial start, const std::function<bool(const Trial&)>& fails)
      : trial(std::move(start)), fails_(fails) {}

  void shrink_settings() {
    for (size_t i = 0; i < trial.builds.size() && trial.builds.size() > 1; ++i) {
      attempt([&](Trial& next) { next.builds = {trial.builds[i]}; });
    }
    for (size_t i = 0; i < trial.runs.size() && trial.runs.size() > 1; ++i) {
      attempt([&](Trial& next) {
        next.runs = {trial.runs[i]};
        next.data_seed += i;
      });
    }
    attempt([](Trial& next) { next.builds[0].disable.clear(); });
    attempt([](Trial& next) { next.builds[0].arch = "native"; });
    attempt([](Trial& next) { next.builds[0].split_reduce_size.reset(); });
    attempt([](Trial& next) { next.builds[0].pick_schedule = nullptr; });
    attempt([](Trial& next) { next.builds[0].joins_all_stages = false; });
  }

  bool shrink_graph() {
    bool changed = false;
    for (size_t i = 0;;) {
      const std::vector<Edit> edits = simplifications(trial);
      if (i >= edits.size()) return changed;
      if (attempt([&](Trial& next) { next.graph = edited(trial.graph, edits[i]); })) {
        changed = true;
      } else {
        ++i;
      }
    }
  }

  Trial trial;

 private:
  bool attempt(const std::function<void(Trial&)>& change) {
    Trial next{edited(trial.graph, {outputs_of(trial.graph)}), trial.runs, trial.builds,
               trial.data_seed};
    try {
      change(next);
      verify_graph(next.graph);
    } catch (const std::exception&) {
      return false;
    }
    if (to_text(next) == to_text(trial) || !fails_(next)) return false;
    trial = std::move(next);
    return true;
  }

  const std::function<bool(const Trial&)>& fails_;
};

}  // namespace

Trial shrink(Trial trial, const std::function<bool(const Trial&)>& fails) {
  Shrinker shrinker(std::move(trial), fails);
  shrinker.shrink_settings();
  while (shrinker.shrink_graph()) continue;
  return std::move(shrinker.trial);
}

}  // namespace gw::random
