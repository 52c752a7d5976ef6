// Sizes that are found only when the model runs.
#pragma once

#include <functional>
#include <optional>
#include <set>
#include <string>
#include <utility>

#include "graph/graph.h"

namespace gw::ops {

class Symbols {
 public:
  using Lookup = std::function<std::optional<Size>(Value)>;
  // `taken` is one set for a whole model, so that names differ between nested graphs too.
  // `known` gives the values that need not wait for the run.
  explicit Symbols(std::set<std::string>& taken, Lookup known = {})
      : taken_(taken), known_(std::move(known)) {}

  // The same names, without `known`, which serves one graph.
  Symbols for_another_graph() const { return Symbols(taken_); }

  // A new name, after the source node of `origin`.
  std::string name_after(Value origin);
  // The size in a value of one element. A negative one is an error at run time.
  Size read(Value value);

 private:
  std::set<std::string>& taken_;
  Lookup known_;
};

}  // namespace gw::ops
