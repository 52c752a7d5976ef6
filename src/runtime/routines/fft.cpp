#include "runtime/routines/fft.h"

#include <algorithm>
#include <array>
#include <utility>

namespace gw {
namespace {

// The transform of `Radix` elements that lie `jump` apart.
template <int Radix, typename Lanes>
[[gnu::always_inline]] inline std::array<Complex<Lanes>, Radix> butterfly(
    ComplexArray<> from, int64_t first, int64_t jump, const std::array<Complex<>, Radix>& roots) {
  const auto x = [&](int index) { return from.at<Lanes>(first + index * jump); };
  if constexpr (Radix == 2) {
    return {x(0) + x(1), x(0) - x(1)};
  } else if constexpr (Radix == 4) {
    const Complex<Lanes> even_sum = x(0) + x(2);
    const Complex<Lanes> even_difference = x(0) - x(2);
    const Complex<Lanes> odd_sum = x(1) + x(3);
    const Complex<Lanes> odd_difference = (x(1) - x(3)).times_minus_i();
    return {even_sum + odd_sum, even_difference + odd_difference, even_sum - odd_sum,
            even_difference - odd_difference};
  } else {
    // Elements j and Radix - j meet conjugate roots, so their sum needs only the cosines, and their
    // difference only the sines.
    constexpr int half = Radix / 2;
    std::array<Complex<Lanes>, half + 1> sums;
    std::array<Complex<Lanes>, half + 1> differences;
    std::array<Complex<Lanes>, Radix> terms;
    terms[0] = x(0);
#pragma GCC unroll 8
    for (int j = 1; j <= half; ++j) {
      sums[j] = x(j) + x(Radix - j);
      differences[j] = x(j) - x(Radix - j);
      terms[0] = terms[0] + sums[j];
    }
#pragma GCC unroll 8
    for (int k = 1; k <= half; ++k) {
      Complex<Lanes> even = x(0) + sums[1] * roots[k].real;
      Complex<Lanes> odd = differences[1] * roots[k].imaginary;
#pragma GCC unroll 8
      for (int j = 2; j <= half; ++j) {
        even = even + sums[j] * roots[j * k % Radix].real;
        odd = odd + differences[j] * roots[j * k % Radix].imaginary;
      }
      terms[k] = even - odd.times_minus_i();
      terms[Radix - k] = even + odd.times_minus_i();
    }
    return terms;
  }
}

template <int Radix>
[[gnu::flatten]] void run_pass(const Fft::Pass& pass, ComplexArray<> from, ComplexArray<> to) {
  const int64_t stride = pass.stride;
  const int64_t rest = pass.rest;
  const ComplexArray<const double> twiddles = pass.twiddles.array();
  std::array<Complex<>, Radix> roots;
  for (int k = 0; k < Radix; ++k) roots[k] = pass.roots.array().at(k);

  int64_t step = 0;
  // The first pass has one transform, so its vectors hold neighbouring steps.
  for (; stride == 1 && step + 2 <= rest; step += 2) {
    auto terms = butterfly<Radix, DoublePair>(from, step, rest, roots);
#pragma GCC unroll 16
    for (int k = 0; k < Radix; ++k) {
      if (k > 0) terms[k] = terms[k] * twiddles.at<DoublePair>((k - 1) * rest + step);
      to.set(step * Radix + k, {terms[k].real[0], terms[k].imaginary[0]});
      to.set((step + 1) * Radix + k, {terms[k].real[1], terms[k].imaginary[1]});
    }
  }
  for (; step < rest; ++step) {
    std::array<Complex<>, Radix> factors;
#pragma GCC unroll 16
    for (int k = 1; k < Radix; ++k) factors[k] = twiddles.at((k - 1) * rest + step);
    const auto split = [&]<typename Lanes>(int64_t transform, bool turns, Lanes /*zero*/) {
      const auto terms =
          butterfly<Radix, Lanes>(from, step * stride + transform, rest * stride, roots);
#pragma GCC unroll 16
      for (int k = 0; k < Radix; ++k) {
        to.set((step * Radix + k) * stride + transform,
               k > 0 && turns ? terms[k] * factors[k] : terms[k]);
      }
    };
    int64_t transform = 0;
    // The first step's twiddles are all 1, and the last pass has no other step.
    for (; step == 0 && transform + 2 <= stride; transform += 2)
      split(transform, false, DoublePair{});
    for (; transform + 2 <= stride; transform += 2) split(transform, true, DoublePair{});
    if (transform < stride) split(transform, step > 0, 0.0);
  }
}

struct Radix {
  int size;
  decltype(Fft::Pass::run) run;
};

// The even ones go first, so that the later passes have whole vectors.
constexpr std::array<Radix, 7> radices{{{4, run_pass<4>},
                                        {2, run_pass<2>},
                                        {3, run_pass<3>},
                                        {5, run_pass<5>},
                                        {7, run_pass<7>},
                                        {11, run_pass<11>},
                                        {13, run_pass<13>}}};

bool has_small_factors(int64_t length) {
  for (const Radix& radix : radices) {
    while (length % radix.size == 0) length /= radix.size;
  }
  return length == 1;
}

// The shortest from `least` on that is a power of two times a few threes and fives.
int64_t quick_length(int64_t least) {
  int64_t best = 2 * least;
  for (int64_t length : {2, 6, 10, 18, 30, 50}) {
    while (length < least) length *= 2;
    best = std::min(best, length);
  }
  return best;
}

void multiply(ComplexArray<> values, ComplexArray<const double> factors, int64_t count) {
  int64_t i = 0;
  for (; i + 2 <= count; i += 2)
    values.set(i, values.at<DoublePair>(i) * factors.at<DoublePair>(i));
  if (i < count) values.set(i, values.at(i) * factors.at(i));
}

}  // namespace

Fft::Fft(int64_t length)
    : length_(length), padded_(has_small_factors(length) ? length : quick_length(2 * length - 1)) {
  plan_passes();
  if (padded_ != length_) plan_convolution();
}

void Fft::plan_passes() {
  const UnitRoots roots(padded_);
  int64_t stride = 1;
  for (const auto& [radix, run] : radices) {
    for (; padded_ / stride % radix == 0; stride *= radix) {
      const int64_t rest = padded_ / stride / radix;
      Pass pass{run, stride, rest, ComplexTable(radix), ComplexTable((radix - 1) * rest)};
      for (int64_t k = 1; k < radix; ++k) {
        pass.roots.array().set(k, roots[k * rest * stride]);
        for (int64_t step = 0; step < rest; ++step)
          pass.twiddles.array().set((k - 1) * rest + step, roots[k * step * stride]);
      }
      passes_.push_back(std::move(pass));
    }
  }
}

// With chirp[j] = exp(-pi i j^2 / n), term k is chirp[k] times the sum over j of
// signal[j] * chirp[j] * conjugate(chirp[k - j]).
void Fft::plan_convolution() {
  const UnitRoots roots(2 * length_);
  chirp_ = ComplexTable(length_);
  ComplexTable first(padded_);
  ComplexTable second(padded_);
  ComplexArray<> filter = first.array();
  ComplexArray<> spare = second.array();
  for (int64_t j = 0, square = 0; j < length_; ++j) {
    chirp_.array().set(j, roots[square]);
    const Complex<> tap = roots[square].conjugate() * (1 / static_cast<double>(padded_));
    filter.set(j, tap);
    if (j > 0) filter.set(padded_ - j, tap);
    square += 2 * j + 1;
    if (square >= 2 * length_) square -= 2 * length_;
  }
  run_passes(filter, spare);
  filter_ = std::move(filter.real == first.array().real ? first : second);
}

void Fft::run_passes(ComplexArray<>& signal, ComplexArray<>& spare) const {
  for (const Pass& pass : passes_) {
    pass.run(pass, signal, spare);
    std::swap(signal, spare);
  }
}

ComplexArray<> Fft::run(ComplexArray<> signal, ComplexArray<> spare) const {
  if (padded_ == length_) {
    run_passes(signal, spare);
    return signal;
  }
  multiply(signal, chirp_.array(), length_);
  std::fill(signal.real + length_, signal.real + padded_, 0);
  std::fill(signal.imaginary + length_, signal.imaginary + padded_, 0);
  run_passes(signal, spare);
  multiply(signal, filter_.array(), padded_);
  // Swapping the parts before and after makes a transform an inverse one.
  signal = signal.swapped();
  run_passes(signal, spare);
  signal = signal.swapped();
  multiply(signal, chirp_.array(), length_);
  return signal;
}

}  // namespace gw
