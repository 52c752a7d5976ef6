// Branches and loops, whose bodies use the values around them by capturing them.
#pragma once

#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "base/error.h"
#include "ops/symbols.h"

namespace gw::ops {

// The graph of a branch or a loop, while it is built.
class Body {
 public:
  // Nodes are named after the source of `origin`. What is captured has the symbols in `equal`
  // replaced, which the graph must then require.
  explicit Body(Value origin, std::map<std::string, Size> equal = {});

  Graph& graph() const { return *graph_; }
  Value add_argument(Type type);
  // The outer value, inside. What follows from constants and sizes alone is copied, so that
  // weights are packed and shapes stay known. Anything else becomes a further argument.
  Value capture(Value outer);
  const std::vector<Value>& captured() const { return captured_; }
  // For a size of an argument that changes from trip to trip.
  void add_local(const std::string& symbol) { varying_.insert(symbol); }
  // Whether a size has no meaning outside.
  bool is_local(const Size& size) const;
  std::shared_ptr<const Graph> finish(const std::vector<Value>& results);

 private:
  std::shared_ptr<Graph> graph_ = std::make_shared<Graph>();
  std::map<Value, Value> inner_;
  std::vector<Value> captured_;
  std::map<std::string, Size> equal_;
  std::set<std::string> varying_;
};

// Both branches must capture the same values in the same order. Their sizes may differ.
struct Branch {
  Body& body;
  std::vector<Value> results;
};
std::vector<Value> branch(Value condition, const Branch& if_true, const Branch& if_false,
                          Symbols& symbols);

struct Trip {
  std::vector<Value> results;  // The carried values, then those to stack.
  Value go_on;                 // Null if only the count ends the loop.
  int joined = 0;              // The last results, which are joined along their first axis instead.
};
// It may be called several times, until the sizes that change between trips are found.
using Step = std::function<Trip(Body&, Value trip, const std::vector<Value>& carried)>;

// A trip gives a carried value another rank than it came with.
class RankChanges : public Error {
 public:
  using Error::Error;
};

struct LoopBounds {
  Value most_trips;
  Value go_on;                // Null for true.
  std::optional<Size> count;  // most_trips, if it is a known size.
};
// Gives the last carried values, then the stacked ones.
std::vector<Value> loop(const LoopBounds& bounds, const std::vector<Value>& carried,
                        const Step& step, Symbols& symbols);
// Exactly this many trips.
LoopBounds counted(Graph& graph, const Size& trips);

}  // namespace gw::ops
