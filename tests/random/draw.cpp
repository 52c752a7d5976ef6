#include "tests/random/draw.h"

#include <algorithm>

#include "base/error.h"
#include "graph/builder.h"

namespace gw::random {

Draw::Draw(uint64_t seed) : Dice(seed), is_large_(one_in(6)), is_dynamic_(one_in(3)) {
  if (!is_dynamic_) {
    runs.emplace_back();
    return;
  }
  // `n` and `m` always broadcast together.
  for (const int64_t n : {int64_t{below(2)}, int64_t{between(2, 9)}, extent()}) {
    const int64_t m = one_in(2) ? 1 : n == 1 ? extent() : n;
    runs.push_back({{"n", n}, {"m", m}, {"k", extent()}});
  }
}

DType Draw::dtype() {
  using enum DType;
  return one_in(3) ? among({F64, F64, F16, BF16, I64, I64, I32, I32, I16, I8, U8, U16, U32, U64,
                            Bool, among({I4, U4, F8E4M3FN, F8E5M2FNUZ})})
                   : F32;
}

int64_t Draw::extent() {
  if (one_in(50)) return 0;
  if (is_large_ && one_in(3)) return among({48, 64, 65, 97, 128, 150, 257, 300, 520, 1031, 4100});
  return one_in(4) ? among({7, 8, 9, 12, 15, 16, 17, 24, 32, 33}) : between(1, 6);
}

Size Draw::size() {
  return is_dynamic_ && one_in(3) ? Size::symbol(among({"n", "n", "m", "k"})) : Size(extent());
}

Shape Draw::shape(int rank) {
  Shape result(rank);
  for (Size& axis : result) axis = size();
  return result;
}

void Draw::check_count(const Size& count, int64_t factor) const {
  for (const Bindings& sizes : runs) {
    if (evaluate(count, sizes) > (is_large_ ? 80000 : 6000) * factor) fail("too many elements");
  }
}

Value Draw::input(DType dtype, const Shape& shape) {
  // An input's size is a constant, n, m or k. Any other axis is cut from one that is long enough.
  Shape stored = shape;
  for (Size& axis : stored) {
    if (axis.as_symbol() && axis.as_symbol()->size() == 1) continue;
    int64_t longest = 0;
    for (const Bindings& sizes : runs) longest = std::max(longest, evaluate(axis, sizes));
    axis = longest;
  }
  check_count(product(stored));
  const Value whole = graph.add(Input{fmt::format("x{}", graph.inputs().size()), {dtype, stored}});
  if (stored == shape) return whole;
  return graph.add(Slice{Shape(shape.size(), 0), shape, Dims(shape.size(), 1)}, {whole});
}

Value Draw::leaf(DType dtype, const Shape& shape) {
  if (!is_static(shape) || one_in(2)) return input(dtype, shape);
  check_count(product(shape));
  const bool extremes = one_in(12);
  return constant(graph, sample_tensor(dtype, static_dims(shape), bits(), extremes));
}

Value Draw::operand(DType dtype, const Shape& shape) {
  const int rank = static_cast<int>(shape.size());
  for (const Value earlier : values) {
    if (earlier.count() == product(shape) && one_in(3)) return cast(reshape(earlier, shape), dtype);
  }
  switch (rank == 0 ? 0 : below(14)) {
    case 1:
    case 2: {
      const Axes perm = permutation(rank);
      Shape stored;
      for (const int axis : perm) stored.push_back(shape[axis]);
      return transpose(operand(dtype, stored), inverse(perm));
    }
    case 3: return reshape(operand(dtype, {shape.rbegin(), shape.rend()}), shape);
    case 4: {
      Shape stored = shape;
      stored[below(rank)] = 1;
      return broadcast_to(operand(dtype, stored), shape);
    }
    case 5: {
      const int axis = below(rank);
      Shape stored = shape;
      stored[axis] += 3;
      const Value whole = operand(dtype, stored);
      return slice(whole, axis, below(4), shape[axis]);
    }
    case 6: {
      const Value result = pointwise_step(*this, operand(dtype, shape));
      return result.shape() == shape ? cast(result, dtype) : leaf(dtype, shape);
    }
    default: return leaf(dtype, shape);
  }
}

Value Draw::partner(Value value, DType dtype) {
  if (one_in(6)) return scalar(graph, dtype, among<double>({0, 1, -1, 2, 0.5, 3, -2.5}));
  Shape shape = value.shape();
  const bool repeats = one_in(2);
  for (Size& axis : shape) {
    if (repeats && one_in(2)) {
      axis = 1;
    } else if (axis == 1 && one_in(6)) {
      axis = size();
    } else if (axis == Size::symbol("n") && one_in(3)) {
      axis = Size::symbol("m");
    }
  }
  if (one_in(20)) shape.insert(shape.begin(), between(1, 3));
  return operand(dtype, shape);
}

Value Draw::indices(const Shape& shape, const Size& extent) {
  const DType type = among({DType::I64, DType::I64, DType::I32, DType::I8, DType::U8});
  const Value limit = graph.add(SizeOf{extent});
  if (shape.size() == 1 && one_in(3)) {
    const Value steps = graph.add(Iota{shape[0]}) * between(-1, 2);
    return pointwise(Fn::Rem, {steps, limit});
  }
  const Value wide = pointwise(Fn::Rem, {cast(operand(type, shape), DType::I64), limit});
  return cast(wide, type);
}

Reduction Draw::reduction_for(Value value) {
  using enum Reduction;
  return value.dtype() == DType::Bool ? among({Max, Min})
                                      : among({Sum, Sum, Sum, Max, Max, Min, Product});
}

Value Draw::as_float(Value value) {
  if (is_float(value.dtype())) return value;
  return cast(value, one_in(6) ? DType::F64 : DType::F32);
}

Value Draw::as_number(Value value) {
  return value.dtype() == DType::Bool ? cast(value, among({DType::F32, DType::I32})) : value;
}

Value Draw::with_rank(Value value, int rank) {
  Shape shape = value.shape();
  while (std::ssize(shape) > rank) {
    const auto axis = shape.begin() + below(shape.size() - 1);
    axis[1] *= axis[0];
    shape.erase(axis);
  }
  while (std::ssize(shape) < rank) {
    const auto axis = shape.begin() + below(shape.size() + 1);
    const Size factor = between(2, 4);
    const std::optional<Size> rest = axis == shape.end() ? std::nullopt : exact_div(*axis, factor);
    if (rest) *axis = *rest;
    shape.insert(axis, rest ? factor : Size(1));
  }
  return reshape(value, shape);
}

}  // namespace gw::random
