// A loop, taken apart so that it can be edited before it is added to the graph around it.
#pragma once

#include <functional>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "passes/loops/copier.h"

namespace gw::passes {

// An edit changes the lists, adds nodes to either graph and replaces values of the body. Then
// `tidy` must run before the next edit looks at the body.
class LoopDraft {
 public:
  // Takes a result, as a value of the outer graph. It is null for a result that nothing uses.
  using Receiver = std::function<void(Value)>;

  struct Carried {
    Value first;  // Outside.
    Value argument;
    Value next;
    Type result;
    Receiver receive;

    // Whether it has one type throughout.
    bool is_steady() const {
      return first.type() == result && argument.type() == result && next.type() == result;
    }
  };
  struct Stacked {
    Value row;
    Type result;
    Receiver receive;
    bool is_joined = false;
  };
  struct Captured {
    Value outer;
    Value argument;

    // Otherwise the argument binds or checks a size.
    bool is_as_outside() const { return outer.type() == argument.type(); }
  };

  // There is a receiver for each result. `size_names` are all that the model has so far.
  LoopDraft(const Loop& loop, const std::vector<Value>& operands, Sources sources,
            std::vector<Receiver> receivers, std::set<std::string>& size_names);

  Graph& outer() const { return most_trips_.graph(); }
  Graph& body() { return body_; }
  const Graph& body() const { return body_; }

  // The limit on the trips, if it is known as a size.
  std::optional<Size> most_trips() const;
  bool is_sure_to_start() const;
  // How many trips it makes, which may be a new size that the loop defines.
  Size trips_made();
  bool has_own_size(const Type& result) const;
  // The nodes of the body that must stay because they define sizes.
  std::vector<Value> definers() const;

  // The outer value, as a new argument.
  Value capture(Value value);
  void replace(Value value, Value replacement) { substitutes_[value] = replacement; }
  // Makes the replacements, and drops the nodes that nothing needs.
  void tidy() { rebuild(body_); }
  // Adds the loop once `finish` has seen it, and hands its results to their receivers.
  Value add_to_outer(const std::function<void(Control&)>& finish) &&;

  Value trip;
  Value go_on;
  std::vector<Carried> carried;
  std::vector<Stacked> stacked;  // Those that are joined come last.
  std::vector<Captured> captured;

 private:
  void rebuild(const Graph& source);

  Value most_trips_;
  Value starts_;
  Sources sources_;
  std::vector<std::string> defines_;
  std::set<std::string>& size_names_;
  Graph body_;
  Substitutes substitutes_;
};

}  // namespace gw::passes
