// The driver that applies rewrite rules to a graph until none fires.
#pragma once

#include <functional>
#include <optional>
#include <span>

#include "base/progress.h"
#include "graph/graph.h"

namespace gw::passes {

// What a rule may ask about the graph around its value.
class Context {
 public:
  virtual ~Context() = default;
  // Whether exactly one operand position or graph output uses the value.
  virtual bool has_one_use(Value value) const = 0;
  // An earlier node that is still in use and computes this.
  virtual std::optional<Value> find(const Op& op, const std::vector<Value>& operands) const = 0;
  // Whether the value is a Conv's or a Window's result, or follows from one with its axes in place.
  virtual bool is_channels_last(Value value) const = 0;
  // Whether the value being rewritten is truncated later, so that its rounding must not change.
  virtual bool must_round_alike() const = 0;
  // Whether the value being rewritten is an output that no node uses.
  virtual bool is_only_returned() const = 0;
};

// Builds an equal value in the given value's graph, or declines. A replacement of another type or
// other sizes is ignored, and the nodes that a rule adds are rewritten in their turn.
class Rule {
 public:
  Rule(std::optional<Value> (*function)(Value, const Context&)) : function_(function) {}
  Rule(std::optional<Value> (*function)(Value))
      : function_([function](Value value, const Context& /*context*/) { return function(value); }) {
  }
  std::optional<Value> operator()(Value value, const Context& context) const {
    return function_(value, context);
  }

 private:
  std::function<std::optional<Value>(Value, const Context&)> function_;
};

// Earlier rules go first. Also merges equal nodes and drops unused ones, other than inputs.
Graph rewrite(const Graph& graph, std::span<const Rule> rules,
              const Progress& progress = ignore_progress);

// For a rule that rebuilds an operand: adds a node that is named after `original`, rather than
// after the value being rewritten.
Value rebuild(Value original, Op op, std::vector<Value> operands);

}  // namespace gw::passes
