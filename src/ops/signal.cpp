#include "ops/signal.h"

#include <numbers>

#include "ops/elementary.h"
#include "ops/indexing.h"

namespace gw::ops {
namespace {

constexpr double turn = 2 * std::numbers::pi;

// [length, kept]: the angle of each element's root in each term.
Value angles_of(Graph& graph, const Size& length, const Size& kept, bool inverse) {
  const Shape shape = {length, kept};
  const Value steps =
      remainder(positions(graph, shape, 0) * positions(graph, shape, 1), size_value(graph, length));
  return cast(steps, DType::F64) *
         ((inverse ? turn : -turn) / size_value(graph, length, DType::F64));
}

Size terms_of(const Size& length, Fourier kind) {
  return kind.onesided ? floor_div(length, 2) + 1 : length;
}

// Up to the multiplies for half the spectrum of 64 real numbers, products are quicker than an FFT.
// They also fuse with their neighbours.
bool is_short(Value signals, Fourier kind) {
  const Size& length = signals.size(-2);
  return length.is_constant() && length.constant() <= 64 &&
         (length * signals.size(-1) * terms_of(length, kind)).constant() <= 64 * 33;
}

// What the Fourier op gives, in f64.
Value transform_by_products(Value signals, Fourier kind, Value window) {
  Graph& graph = signals.graph();
  const int last = signals.rank() - 1;
  const Size& length = signals.size(-2);
  const Value angles = angles_of(graph, length, terms_of(length, kind), kind.inverse);
  const Value cosines = pointwise(Fn::Cos, {angles});
  const Value sines = pointwise(Fn::Sin, {angles});
  const auto part = [&](int index) {
    const Value wide = pick(cast(signals, DType::F64), last, index);
    return window ? wide * cast(window, DType::F64) : wide;
  };
  const Value first = part(0);
  Value real = matmul(first, cosines);
  Value imaginary = matmul(first, sines);
  if (signals.size(-1) == 2) {
    const Value second = part(1);
    real = real - matmul(second, sines);
    imaginary = imaginary + matmul(second, cosines);
  }
  const Value terms = stack({real, imaginary}, last);
  return kind.inverse ? terms / size_value(graph, length, DType::F64) : terms;
}

Value transform(Value signals, Fourier kind, Value window) {
  if (is_short(signals, kind)) return transform_by_products(signals, kind, window);
  const DType dtype = signals.dtype() == DType::F64 ? DType::F64 : DType::F32;
  std::vector<Value> operands{cast(signals, dtype)};
  if (window) operands.push_back(cast(window, dtype));
  return signals.graph().add(kind, operands);
}

Value resized(Value x, int axis, const Size& length) {
  return pad_axis(x, axis, 0, length - x.size(axis), scalar_like(x, 0));
}

Value to_mels(Value hertz) { return log(1 + cast(hertz, DType::F64) / 700); }

}  // namespace

Value fourier(Value x, int axis, const Size& length, Fourier kind, Value window) {
  const int inner = x.rank() - 2;
  const Value terms = transform(move_axis(resized(x, axis, length), axis, inner), kind, window);
  return cast(move_axis(terms, inner, axis), x.dtype());
}

// Each term that has a mirror image counts twice.
Value inverse_real_fourier(Value x, int axis, const Size& length) {
  x = resized(x, axis, floor_div(length, 2) + 1);
  const Value term = positions(x.graph(), x.shape(), axis);
  const Value alone = either(equal(term, 0), equal(term * 2, size_value(x.graph(), length)));
  return slice(fourier(select(alone, x, x * 2), axis, length, {.inverse = true}), x.rank() - 1, 0,
               1);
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
