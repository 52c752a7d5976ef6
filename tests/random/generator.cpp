#include "tests/random/generator.h"

#include "base/error.h"
#include "tests/random/draw.h"
#include "tests/random/edit.h"

namespace gw::random {
namespace {

// Adds the result of `step` to the values, unless it is invalid or too large at one of the sizes.
bool attempt(Draw& draw, const std::function<Value()>& step) {
  const size_t known = draw.values.size();
  try {
    const Value result = step();
    draw.values.push_back(result);
    // The copy has the requirements of these values alone, and none of an earlier attempt.
    const Graph needed = edited(draw.graph, {.outputs = draw.values});
    for (const Value value : needed.values()) draw.check_count(value.count());
    for (const Bindings& sizes : draw.runs) {
      for (const Requirement& requirement : needed.requirements()) check(requirement, sizes);
    }
    return true;
  } catch (const Error&) {
    draw.values.resize(known);
    return false;
  }
}

Value next_value(Draw& draw) {
  const Value x = draw.one_in(4) ? draw.values[draw.below(draw.values.size())] : draw.values.back();
  const auto step =
      draw.among({pointwise_step, pointwise_step, pointwise_step, pointwise_step, pointwise_step,
                  pointwise_step, view_step,      view_step,      view_step,      view_step,
                  view_step,      pad_step,       concat_step,    concat_step,    gather_step,
                  reduce_step,    reduce_step,    matmul_step,    matmul_step,    sliding_step,
                  sliding_step,   attention_step, scatter_step,   call_step,      weights_step,
                  network_step});
  return step(draw, x);
}

// The last value, most values that nothing uses, and a few of any kind.
std::vector<Value> choose_outputs(Draw& draw) {
  const Graph& graph = draw.graph;
  const std::vector<std::vector<Value>> users = users_of(graph);
  std::vector<Value> outputs{draw.values.back()};
  for (const Value value : draw.values) {
    const bool is_loose = users[value.id()].empty() && value != outputs[0];
    if (is_loose ? !draw.one_in(4) : draw.one_in(12)) outputs.push_back(value);
  }
  if (draw.one_in(6)) {
    Value inner = outputs[0];
    while (!inner.operands().empty() && !inner.as<Part>() && !draw.one_in(4)) {
      inner = inner.operand(draw.below(inner.operands().size()));
    }
    outputs.push_back(inner);
  }
  return outputs;
}

}  // namespace

RandomGraph random_graph(uint64_t seed, int most_steps) {
  Draw draw(seed);
  while (draw.values.empty()) {
    attempt(draw, [&] {
      const DType dtype = draw.dtype();
      const Shape shape = draw.shape(draw.one_in(30) ? 0 : draw.among({1, 2, 2, 3, 3, 4, 4, 4, 5}));
      return draw.one_in(12) ? draw.leaf(dtype, shape) : draw.input(dtype, shape);
    });
  }
  for (int left = draw.between(1, most_steps); left > 0;) {
    if (attempt(draw, [&] { return next_value(draw); })) --left;
  }
  return {edited(draw.graph, {.outputs = choose_outputs(draw)}), draw.runs};
}

}  // namespace gw::random
