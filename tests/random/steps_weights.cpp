// Products with stored weights that are large enough to be packed: narrow, quantised or
// transformed.
#include "graph/builder.h"
#include "ops/indexing.h"
#include "ops/quantisation.h"
#include "tests/random/draw.h"

namespace gw::random {
namespace {

// Integers take any value of their type, or now and then only small ones.
Value stored(Draw& draw, DType dtype, const Shape& shape) {
  Tensor tensor = sample_tensor(dtype, static_dims(shape), draw.bits(), false);
  const int64_t count = is_integer(dtype) && !draw.one_in(3) ? tensor.count() : 0;
  for (int64_t i = 0; i < count; ++i) tensor.set_integer(i, draw.below(256));
  return constant(draw.graph, tensor);
}

// [rows, columns], perhaps stored the other way round.
Value float_weights(Draw& draw, const Size& rows, const Size& columns) {
  using enum DType;
  const int axis = draw.below(2);
  const Shape shape = axis == 0 ? Shape{rows, columns} : Shape{columns, rows};
  Value weights = stored(draw, draw.among({F32, F16, BF16, F8E4M3FN, I8, U8, I4, U4, U4}), shape);
  if (byte_width(weights.dtype()) == 1) {
    const int64_t block = draw.among({0, 8, 12, 16, 32});
    Shape blocks = block == 0 ? Shape{columns} : shape;
    if (block != 0) blocks[axis] = ceil_div(rows, block);
    const auto parameter = [&](DType dtype) {
      return ops::spread(cast(stored(draw, dtype, blocks), F32), shape,
                         block == 0 ? 1 - axis : axis, block);
    };
    const Value scale = parameter(draw.among({F32, F16}));
    weights =
        ops::dequantise({weights, scale, draw.one_in(2) ? parameter(weights.dtype()) : Value()});
  }
  weights = cast(weights, F32);
  if (draw.one_in(4)) draw.values.push_back(ops::take(weights, 0, draw.indices({3}, shape[0])));
  return axis == 0 ? weights : transpose(weights, {1, 0});
}

ops::Quantised bytes(Draw& draw, Value codes, const Shape& zeros) {
  const Value zero =
      draw.one_in(3) ? draw.input(codes.dtype(), zeros) : stored(draw, codes.dtype(), zeros);
  return {codes, {}, draw.one_in(3) ? Value() : zero};
}

}  // namespace

Value weights_step(Draw& draw, Value x) {
  const bool is_conv = draw.one_in(2);
  x = draw.with_rank(x, is_conv ? 4 : std::max(x.rank(), 2));
  const int64_t channels = is_conv ? draw.among({3, 16, 21, 32}) : draw.among({64, 75, 96, 400});
  const int64_t columns = draw.among({16, 29, 64, 70});
  x = slice(x, x.rank() - 1, 0, 1);
  const DType dtype = draw.among({DType::F32, DType::F32, DType::F32, DType::U8, DType::I8});
  Shape shape = x.shape();
  shape.back() = channels;
  x = draw.one_in(2) ? draw.input(dtype, shape) : cast(x, dtype) + draw.input(dtype, shape);

  const int64_t side = draw.among({1, 3, 3, 3});
  const Shape padding(2, side / 2);
  const Conv conv{{{side, side}, Dims(2, draw.one_in(4) ? 2 : 1), {1, 1}, padding, padding}};
  const Shape filters{side, side, channels, columns};
  if (dtype == DType::F32) {
    if (!is_conv) return matmul(x, float_weights(draw, channels, columns));
    return draw.graph.add(
        conv, {x, reshape(float_weights(draw, side * side * channels, columns), filters)});
  }
  const Value codes = stored(draw, draw.among({DType::I8, DType::I8, DType::U8}),
                             is_conv ? filters : Shape{channels, columns});
  const ops::Quantised lhs = bytes(draw, x, {});
  const ops::Quantised rhs = bytes(draw, codes, draw.one_in(2) ? Shape() : Shape{columns});
  return is_conv ? ops::integer_conv(lhs, rhs, conv) : ops::integer_matmul(lhs, rhs);
}

}  // namespace gw::random
