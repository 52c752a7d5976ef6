// Steps that the runtime takes part in: its routines, sizes from values, and control flow.
#include <fmt/core.h>

#include "graph/builder.h"
#include "tests/random/draw.h"

namespace gw::random {
namespace {

Value sorted(Draw& draw, Value x) {
  const Size count = ceil_div(x.size(-1), draw.among({1, 1, 2, 7}));
  return draw.graph.add(Sort{draw.one_in(2), count}, {draw.as_number(x)});
}

// The draw can't foresee how many boxes are kept, so it gives a sum that depends on their order.
Value suppressed(Draw& draw) {
  const Shape shape = draw.shape(3);
  const Value boxes = draw.leaf(DType::F32, {shape[0], shape[2], 4});
  const int limit = draw.below(6);
  std::vector<Value> operands{boxes, draw.leaf(DType::F32, shape),
                              scalar(draw.graph, DType::I64, limit), scalar_like(boxes, 0.125)};
  if (draw.one_in(2)) operands.push_back(scalar_like(boxes, 0.25));
  const std::string symbol = fmt::format("r{}", draw.graph.values().size());
  const Value kept = draw.graph.add(Suppress{symbol}, operands);
  for (Bindings& sizes : draw.runs) sizes[symbol] = evaluate(shape[0] * shape[1], sizes) * limit;
  const Value places = reshape(draw.graph.add(Iota{kept.size(0)}), {kept.size(0), 1});
  return reduce(Reduction::Sum, kept * (places + 1), {0});
}

Value transformed(Draw& draw, Value x) {
  Shape shape = x.shape();
  shape.emplace_back(1);
  Value signals = reshape(cast(draw.as_float(x), draw.one_in(4) ? DType::F64 : DType::F32), shape);
  if (draw.one_in(2)) signals = concat({signals, draw.operand(signals.dtype(), shape)}, x.rank());
  return draw.graph.add(Fourier{draw.one_in(2), draw.one_in(2)}, {signals});
}

// The count is one that the draw can foresee and the passes can't.
Value cut_at_run_time(Draw& draw, Value x) {
  const int axis = draw.below(x.rank());
  const Size length = ceil_div(x.size(axis), draw.between(1, 2));
  const Value flags = draw.input(DType::Bool, {length});
  const Value ones = cast(pointwise(Fn::Or, {flags, pointwise(Fn::Not, {flags})}), DType::I64);
  const std::string symbol = fmt::format("r{}", draw.graph.values().size());
  draw.graph.add(ReadSize{symbol}, {reshape(reduce(Reduction::Sum, ones, {0}), {})});
  for (Bindings& sizes : draw.runs) sizes[symbol] = evaluate(length, sizes);
  return slice(x, axis, 0, Size::symbol(symbol));
}

// Takes two values and gives two. It only moves elements, which the error bounds rely on.
std::shared_ptr<const Graph> moving_body(Draw& draw, const Type& type, bool is_loop) {
  const auto body = std::make_shared<Graph>();
  if (is_loop) {
    body->add(Input{"trip", {DType::I64, {}}});
    body->add_output("go_on", scalar(*body, DType::Bool, draw.one_in(4) ? 0 : 1));
  }
  const std::vector<Value> inputs{body->add(Input{"a", type}), body->add(Input{"b", type})};
  for (const char* name : {"first", "second"}) {
    const Value source = inputs[draw.below(2)];
    const int axis = draw.below(source.rank());
    const Size& length = source.size(axis);
    body->add_output(name, draw.one_in(2) ? source : slice(source, axis, length - 1, length, -1));
  }
  return body;
}

Value controlled(Draw& draw, Value x) {
  const Value other = draw.operand(x.dtype(), x.shape());
  const Value condition = draw.operand(DType::Bool, {});
  const bool is_loop = draw.one_in(2);
  Control control{{moving_body(draw, x.type(), is_loop)}, {x.type(), x.type()}, {}};
  if (!is_loop) control.bodies.push_back(moving_body(draw, x.type(), false));
  const Value trips = scalar(draw.graph, DType::I64, draw.below(4));
  const Value results = is_loop ? draw.graph.add(Loop{control, 2}, {trips, condition, x, other})
                                : draw.graph.add(If{control}, {condition, x, other});
  if (draw.one_in(2)) draw.values.push_back(part(results, 1));
  return part(results, 0);
}

}  // namespace

Value call_step(Draw& draw, Value x) {
  if (x.rank() == 0) x = draw.with_rank(x, 1);
  switch (draw.below(9)) {
    case 0: return suppressed(draw);
    case 1:
    case 2: return sorted(draw, x);
    case 3:
    case 4: return cut_at_run_time(draw, x);
    case 5: return transformed(draw, x);
    default: return controlled(draw, x);
  }
}

}  // namespace gw::random
