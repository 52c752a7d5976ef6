#include "ops/signal.h"

#include <cmath>
#include <numbers>

#include "ops/elementary.h"
#include "ops/indexing.h"

namespace gw::ops {
namespace {

constexpr double turn = 2 * std::numbers::pi;
// Up to this length, one matrix product is faster than two and the copy between them.
constexpr int64_t longest_direct = 512;

struct Complex {
  Value real;
  Value imaginary;  // Null for 0.
};

template <typename Function>
Complex each(const Complex& x, const Function& function) {
  return {function(x.real), x.imaginary ? function(x.imaginary) : Value()};
}

Complex multiply(const Complex& lhs, const Complex& rhs, Value (*times)(Value, Value)) {
  const Complex partial = each(rhs, [&](Value part) { return times(lhs.real, part); });
  if (!lhs.imaginary) return partial;
  return {partial.real - times(lhs.imaginary, rhs.imaginary),
          partial.imaginary + times(lhs.imaginary, rhs.real)};
}

// [rows, columns]: exp(sign * 2 pi i * row * column / length), from a table of one turn.
Complex roots(Graph& graph, const Shape& shape, const Size& length, int sign) {
  const Value angles = cast(graph.add(Iota{length}), DType::F64) *
                       (sign * turn / size_value(graph, length, DType::F64));
  const Value steps =
      remainder(positions(graph, shape, 0) * positions(graph, shape, 1), size_value(graph, length));
  return each({pointwise(Fn::Cos, {angles}), pointwise(Fn::Sin, {angles})},
              [&](Value table) { return take(table, 0, steps); });
}

// The largest factor up to the square root, for a length that is worth splitting.
int64_t factor_of(const Size& length) {
  if (!length.is_constant() || length.constant() <= longest_direct) return 1;
  auto factor = static_cast<int64_t>(std::sqrt(length.constant()));
  while (length.constant() % factor != 0) --factor;
  return factor;
}

// Along the last axis. A long one is split as Cooley and Tukey do.
Complex transform(Complex x, const Size& kept, int sign) {
  Graph& graph = x.real.graph();
  const Size length = x.real.size(-1);
  const int last = x.real.rank() - 1;
  const int64_t rows = factor_of(length);
  if (rows == 1) {
    return multiply(x, roots(graph, {length, kept}, length, sign),
                    [](Value lhs, Value rhs) { return matmul(lhs, rhs); });
  }
  const Size columns = floor_div(length, rows);
  const auto swapped = [&](Value part) { return move_axis(part, last, last + 1); };
  x = each(x, [&](Value part) { return swapped(split_axis(part, last, {rows, columns})); });
  x = multiply(transform(x, rows, sign), roots(graph, {columns, rows}, length, sign),
               [](Value lhs, Value rhs) { return lhs * rhs; });
  return each(transform(each(x, swapped), columns, sign),
              [&](Value part) { return slice(merge_axes(swapped(part), last, 2), last, 0, kept); });
}

Value resized(Value x, int axis, const Size& length) {
  return pad_axis(x, axis, 0, length - x.size(axis), scalar_like(x, 0));
}

Value to_mels(Value hertz) { return log(1 + cast(hertz, DType::F64) / 700); }

}  // namespace

Value fourier(Value x, int axis, const Size& length, const Size& kept, bool inverse) {
  const int last = x.rank() - 1;
  const Value wide = move_axis(resized(cast(x, DType::F64), axis, length), axis, last - 1);
  const Complex signal{pick(wide, last, 0), x.size(last) == 1 ? Value() : pick(wide, last, 1)};
  const Complex terms = transform(signal, kept, inverse ? 1 : -1);
  Value result = move_axis(stack({terms.real, terms.imaginary}, last), last - 1, axis);
  if (inverse) result = result / size_value(x.graph(), length, DType::F64);
  return cast(result, x.dtype());
}

// Each term that has a mirror image counts twice.
Value inverse_real_fourier(Value x, int axis, const Size& length) {
  x = resized(x, axis, floor_div(length, 2) + 1);
  const Value term = positions(x.graph(), x.shape(), axis);
  const Value alone = either(equal(term, 0), equal(term * 2, size_value(x.graph(), length)));
  return slice(fourier(select(alone, x, x * 2), axis, length, length, true), x.rank() - 1, 0, 1);
}

Value frames(Value x, int axis, const Size& length, const Size& step) {
  Graph& graph = x.graph();
  graph.require({Requirement::Kind::AtMost, 1, step});
  graph.require({Requirement::Kind::AtMost, length, x.size(axis)});
  const Shape shape = {floor_div(x.size(axis) - length, step) + 1, length};
  return take(x, axis,
              positions(graph, shape, 0) * size_value(graph, step) + positions(graph, shape, 1));
}

Value cosine_window(Graph& graph, const Size& length, const Size& period,
                    const std::vector<double>& coefficients) {
  const Value angles =
      cast(graph.add(Iota{length}), DType::F64) * turn / size_value(graph, period, DType::F64);
  Value sum = scalar_like(angles, coefficients[0]);
  for (int k = 1; k < std::ssize(coefficients); ++k) {
    sum = sum + pointwise(Fn::Cos, {angles * k}) * coefficients[k];
  }
  return sum;
}

Value mel_weights(const Size& bands, const Size& dft_length, Value sample_rate, Value lowest_hertz,
                  Value highest_hertz) {
  Graph& graph = sample_rate.graph();
  const auto number = [&](const Size& size) { return size_value(graph, size, DType::F64); };
  const Value lowest = to_mels(lowest_hertz);
  const Value step = (to_mels(highest_hertz) - lowest) / number(bands + 2);
  const Value hertz = (exp(cast(graph.add(Iota{bands + 2}), DType::F64) * step + lowest) - 1) * 700;
  const Value edges = floor(number(dft_length + 1) * hertz / cast(sample_rate, DType::F64));
  const Value low = slice(edges, 0, 0, bands);
  const Value peak = slice(edges, 0, 1, bands);
  const Value high = slice(edges, 0, 2, bands);
  const Value bin =
      cast(along_axis(graph.add(Iota{floor_div(dft_length, 2) + 1}), 0, 2), DType::F64);
  const Value slope = select(less(bin, peak), (bin - low) / maximum(peak - low, 1),
                             (high - bin) / maximum(high - peak, 1));
  return select(equal(bin, peak), scalar_like(bin, 1), maximum(slope, 0));
}

}  // namespace gw::ops
