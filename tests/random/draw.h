// A graph that is being drawn, and the steps that make it grow.
#pragma once

#include <vector>

#include "graph/graph.h"
#include "tests/random/sample.h"

namespace gw::random {

class Draw : public Dice {
 public:
  explicit Draw(uint64_t seed);

  DType dtype();
  // Mostly small, and now and then 0, or past the border of a vector, tile or block.
  int64_t extent();
  // An extent, or in a dynamic graph maybe a symbol.
  Size size();
  Shape shape(int rank);

  Value input(DType dtype, const Shape& shape);
  // An input, or a constant if the sizes allow.
  Value leaf(DType dtype, const Shape& shape);
  // Any value of this type: an earlier one, a leaf, or a view or function of one.
  Value operand(DType dtype, const Shape& shape);
  // An operand that broadcasts against `value`.
  Value partner(Value value, DType dtype);
  Value partner(Value value) { return partner(value, value.dtype()); }
  // Positions along an axis of size `extent`, negative ones included.
  Value indices(const Shape& shape, const Size& extent);

  Reduction reduction_for(Value value);

  Value as_float(Value value);
  Value as_number(Value value);
  // Merges axes, or splits off or adds some.
  Value with_rank(Value value, int rank);
  // Throws Error if a tensor would be too large for a quick test.
  void check_count(const Size& count, int64_t factor = 1) const;

  Graph graph;
  std::vector<Bindings> runs;  // The sizes that the graph must work at.
  std::vector<Value> values;   // The result of each step so far.

 private:
  bool is_large_;
  bool is_dynamic_;
};

// Each gives a value that follows from `x`, or throws Error if its choices don't suit `x`.
Value pointwise_step(Draw& draw, Value x);
Value view_step(Draw& draw, Value x);
Value pad_step(Draw& draw, Value x);
Value concat_step(Draw& draw, Value x);
Value gather_step(Draw& draw, Value x);
Value scatter_step(Draw& draw, Value x);
Value call_step(Draw& draw, Value x);
Value reduce_step(Draw& draw, Value x);
Value matmul_step(Draw& draw, Value x);
Value sliding_step(Draw& draw, Value x);
Value network_step(Draw& draw, Value x);
Value attention_step(Draw& draw, Value x);
Value weights_step(Draw& draw, Value x);

}  // namespace gw::random
