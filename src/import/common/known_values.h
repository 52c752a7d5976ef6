// Evaluates the small values of a graph that depend only on constants and sizes, as it is built.
// Operators are written once, over primitives, and shape subgraphs fold away by this alone.
#pragma once

#include <optional>
#include <variant>
#include <vector>

#include "graph/graph.h"

namespace gw {

// 1 if lhs <= rhs, and otherwise 0.
Size is_at_most(const Size& lhs, const Size& rhs);

// A value that holds these sizes, with as many elements as `shape`.
Value sizes_as_value(Graph& graph, const std::vector<Size>& sizes, const Shape& shape, DType dtype);

class KnownValues {
 public:
  // The value's elements, if they are constants.
  std::optional<Tensor> tensor(Value value);
  // The value's elements in row-major order, if they are whole constants or sizes.
  std::optional<std::vector<Size>> sizes(Value value);
  // Constant and SizeOf nodes in place of a known integer value. Any other value stays.
  Value folded(Value value);

 private:
  using Known = std::variant<std::monostate, Tensor, std::vector<Size>>;

  const Known& known(Value value);
  Known evaluate(Value value);
  Known rearrange(Value value);
  Known calculate(Value value);

  std::vector<Known> known_;  // By id.
};

}  // namespace gw
