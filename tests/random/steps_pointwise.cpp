// Steps that apply scalar functions. Most keep their operands where the function is well behaved.
#include "graph/builder.h"
#include "ops/activations.h"
#include "ops/indexing.h"
#include "tests/random/draw.h"

namespace gw::random {
namespace {

using enum Fn;

Value binary(Draw& draw, Fn fn, Value lhs, Value rhs) {
  return draw.one_in(3) ? pointwise(fn, {rhs, lhs}) : pointwise(fn, {lhs, rhs});
}

Value mostly_positive(Draw& draw, Value x) {
  return draw.one_in(5) ? x : pointwise(Abs, {x}) + 0.5;
}

Value condition(Draw& draw, Value x) {
  if (draw.one_in(3)) {
    const Value given = draw.partner(x, DType::Bool);
    return broadcast_to(given, broadcast_shapes(given.shape(), x.shape()));
  }
  if (is_float(x.dtype()) && draw.one_in(5)) return pointwise(IsNan, {x});
  const Fn fn = x.dtype() == DType::Bool ? Equal : draw.among({Equal, Less, Less, LessEqual});
  return binary(draw, fn, x, draw.partner(x));
}

Value float_step(Draw& draw, Value x) {
  switch (draw.below(8)) {
    case 0: {
      const Value positive = mostly_positive(draw, x);
      return pointwise(draw.among({Sqrt, Log}), {positive});
    }
    case 1: return pointwise(draw.among({Floor, Ceil, Round}), {x * 4});
    case 2: {
      const Fn fn = draw.among({Div, Div, Rem});
      return pointwise(fn, {x, mostly_positive(draw, draw.partner(x))});
    }
    case 3: {
      const Value base = mostly_positive(draw, x);
      return pointwise(Pow, {base, draw.partner(x)});
    }
    case 4: return draw.among({ops::relu, ops::gelu, ops::sigmoid, ops::hard_swish})(x);
    default:
      return pointwise(draw.among({Neg, Abs, Exp, Tanh, Tanh, Erf, Sin, Cos, Asin, Acos, Atan}),
                       {x});
  }
}

Value integer_step(Draw& draw, Value x) {
  const bool is_bool = x.dtype() == DType::Bool;
  if (!is_bool && draw.one_in(12)) {
    // The bits of a float from 1 to 2.
    const Value word = cast(x, DType::U32);
    const Value fraction = pointwise(And, {word, scalar_like(word, 0x7F'FFFF)});
    return pointwise(Bits, {pointwise(Or, {fraction, scalar_like(word, 0x3F80'0000)})});
  }
  if (draw.one_in(4)) return pointwise(is_bool ? Not : draw.among({Not, Neg, Abs}), {x});
  const Fn fn = is_bool ? draw.among({And, Or, Xor})
                        : draw.among({And, Or, Xor, Div, Div, Rem, ShiftLeft, ShiftRight});
  return binary(draw, fn, x, draw.partner(x));
}

}  // namespace

Value pointwise_step(Draw& draw, Value x) {
  switch (draw.below(16)) {
    case 0: return cast(x, draw.dtype());
    case 1: return cast(cast(draw.as_number(x) * 5, draw.dtype()), x.dtype());
    case 2: return condition(draw, x);
    case 3: {
      const Value test = condition(draw, x);
      const Value other = draw.partner(x);
      return draw.one_in(2) ? pointwise(Select, {test, x, other})
                            : pointwise(Select, {test, other, x});
    }
    case 4: {
      const Value where = x.rank() == 0
                              ? draw.graph.add(SizeOf{draw.size()})
                              : ops::positions(draw.graph, x.shape(), draw.below(x.rank()));
      return pointwise(x.dtype() == DType::Bool ? Xor : Add, {x, cast(where, x.dtype())});
    }
    case 5:
    case 6:
    case 7:
    case 8: return is_float(x.dtype()) ? float_step(draw, x) : integer_step(draw, x);
    default: {
      const Fn fn = x.dtype() == DType::Bool ? draw.among({Min, Max})
                                             : draw.among({Add, Add, Sub, Mul, Mul, Min, Max});
      return binary(draw, fn, x, draw.partner(x));
    }
  }
}

}  // namespace gw::random
