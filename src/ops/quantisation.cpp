#include "ops/quantisation.h"

#include "base/error.h"
#include "base/float_format.h"
#include "ops/elementary.h"
#include "ops/indexing.h"

namespace gw::ops {
namespace {

// The same differences from the zero point, in the other signedness if need be.
Quantised recoded(Quantised x, DType dtype) {
  const DType own = x.codes.dtype();
  if (own != DType::U8 && own != DType::I8) {
    fail("expected int8 or uint8 elements, but got {}", long_name(own));
  }
  if (!x.zero) x.zero = scalar_like(x.codes, 0);
  if (x.zero.dtype() != own) {
    fail("expected a zero point of {}, but got {}", long_name(own), long_name(x.zero.dtype()));
  }
  if (own == dtype) return x;
  const Value top_bit = scalar(x.codes.graph(), dtype, dtype == DType::U8 ? 128 : -128);
  for (Value* part : {&x.codes, &x.zero}) *part = pointwise(Fn::Xor, {cast(*part, dtype), top_bit});
  return x;
}

Value ones(Graph& graph, DType dtype, const Shape& shape) {
  return broadcast_to(scalar(graph, dtype, 1), shape);
}

// Expands the product of the differences. A term with a zero point of 0 simplifies away, and the
// column sums of constant weights fold.
Value centred(Value products, Value row_sums, Value column_sums, const Size& depth,
              const Quantised& lhs, const Quantised& rhs) {
  const Value lhs_zero = cast(lhs.zero, DType::I32);
  const Value terms = size_value(products.graph(), depth, DType::I32);
  return products - lhs_zero * column_sums -
         cast(rhs.zero, DType::I32) * (row_sums - terms * lhs_zero);
}

}  // namespace

Value spread(Value parameter, const Shape& shape, int axis, int64_t block) {
  if (!parameter) return parameter;
  if (parameter.count() == 1) return reshape(parameter, {});
  const int rank = static_cast<int>(shape.size());
  if (axis < 0 || axis >= rank || block < 0 || parameter.rank() != (block == 0 ? 1 : rank)) {
    fail("a scale or zero point of {} doesn't suit the axis {} of {} with a block size of {}",
         to_string(parameter.shape()), axis, to_string(shape), block);
  }
  if (block == 0) return along_axis(reshape(parameter, {shape[axis]}), axis, rank);
  parameter.graph().require(
      {Requirement::Kind::Equal, parameter.size(axis), ceil_div(shape[axis], block)});
  return broadcast_to(slice(repeat_each(parameter, axis, block), axis, 0, shape[axis]), shape);
}

Value dequantise(const Quantised& x) {
  // Narrow floats hold every 8-bit code.
  const DType dtype = byte_width(x.codes.dtype()) == 1 ? x.scale.dtype() : DType::F32;
  const Value codes = cast(x.codes, dtype);
  return cast((x.zero ? codes - cast(x.zero, dtype) : codes) * cast(x.scale, dtype),
              x.scale.dtype());
}

Value quantise(Value x, Value scale, Value zero, DType dtype) {
  Value steps = widened(x / scale);
  if (is_integer(dtype)) steps = pointwise(Fn::Round, {steps});
  return saturating_cast(zero ? steps + cast(zero, steps.dtype()) : steps, dtype);
}

Value saturating_cast(Value x, DType dtype) {
  if (!is_float(dtype) || !is_only_stored(dtype)) return cast(x, dtype);
  const double largest = float_format(dtype).largest();
  const Value wide = cast(x, x.dtype() == DType::F64 ? DType::F64 : DType::F32);
  return cast(minimum(maximum(wide, -largest), largest), dtype);
}

Quantised quantise_dynamically(Value x) {
  const auto extreme = [&](Reduction reduction) {
    const Value found = reshape(reduce(reduction, reshape(x, {x.count()}), {0}), {});
    return pointwise(combiner(reduction), {found, scalar_like(x, 0)});
  };
  const Value least = extreme(Reduction::Min);
  const Value range = extreme(Reduction::Max) - least;
  const Value scale = select(equal(range, 0), scalar_like(x, 1), range / 255);
  const Value zero = quantise(-least, scale, {}, DType::U8);
  return {quantise(x, scale, zero, DType::U8), scale, zero};
}

Value integer_matmul(const Quantised& lhs, const Quantised& rhs) {
  const Quantised left = recoded(lhs, DType::U8);
  Quantised right = recoded(rhs, DType::I8);
  if (left.codes.rank() == 1 && right.zero.rank() > 1) {
    right.zero = squeeze(right.zero, {right.zero.rank() - 2});
  }
  Graph& graph = left.codes.graph();
  const Size& depth = left.codes.size(-1);
  // Beside a vector, which loses its axis, the sums lose theirs too.
  const Shape row = left.codes.rank() == 1 ? Shape{depth} : Shape{1, depth};
  const Shape column = right.codes.rank() == 1 ? Shape{depth} : Shape{depth, 1};
  // The sums come first, so that the product's epilogue can read them.
  const Value row_sums = matmul(left.codes, ones(graph, DType::I8, column));
  const Value column_sums = matmul(ones(graph, DType::U8, row), right.codes);
  return centred(matmul(left.codes, right.codes), row_sums, column_sums, depth, left, right);
}

Value integer_conv(const Quantised& x, const Quantised& weights, Conv conv) {
  Quantised left = recoded(x, DType::U8);
  const Quantised right = recoded(weights, DType::I8);
  left.zero = reshape(left.zero, {});
  conv.operand_type.reset();
  // The passes move a constant zero point back into the conv.
  const auto around_spatial = [](Shape amounts) {
    amounts.insert(amounts.begin(), 0);
    amounts.emplace_back(0);
    return amounts;
  };
  const Value padded = pad(left.codes, around_spatial(conv.geometry.before),
                           around_spatial(conv.geometry.after), left.zero);
  conv.geometry.before = conv.geometry.after = Shape(conv.geometry.rank(), 0);

  Graph& graph = padded.graph();
  const Value products = graph.add(conv, {padded, right.codes});
  const Size& filters = products.size(-1);
  Shape one_each = right.codes.shape();
  one_each.back() = conv.groups;
  const Size depth = product(std::span(one_each).first(one_each.size() - 1));
  const Value row_sums = graph.add(conv, {padded, ones(graph, DType::I8, one_each)});
  return centred(products,
                 repeat_each(row_sums, row_sums.rank() - 1, floor_div(filters, conv.groups)),
                 matmul(ones(graph, DType::U8, {depth}), reshape(right.codes, {depth, filters})),
                 depth, left, right);
}

}  // namespace gw::ops
