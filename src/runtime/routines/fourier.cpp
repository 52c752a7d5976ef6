#include "runtime/routines/fourier.h"

#include <algorithm>
#include <cmath>

namespace gw {
namespace {

// Neighbours become the parts of one number. Each has its own factor in the window if they are
// elements of a real signal.
template <typename Element>
void load_pairs(const Element* signal, const Element* window, bool is_real, int64_t count,
                ComplexArray<> to) {
  if (!window) {
    for (int64_t i = 0; i < count; ++i) to.set(i, {signal[2 * i], signal[2 * i + 1]});
  } else if (is_real) {
    for (int64_t i = 0; i < count; ++i)
      to.set(i, {double{signal[2 * i]} * window[2 * i],
                 double{signal[2 * i + 1]} * window[2 * i + 1]});
  } else {
    for (int64_t i = 0; i < count; ++i)
      to.set(i, Complex<>{signal[2 * i], signal[2 * i + 1]} * double{window[i]});
  }
}

template <typename Element>
void load_reals(const Element* signal, const Element* window, int64_t count, ComplexArray<> to) {
  for (int64_t i = 0; i < count; ++i) to.set(i, {double{signal[i]} * (window ? window[i] : 1), 0});
}

// Gives the terms from 0 to `half` of a real signal, from the spectrum of its pairs.
void separate_pairs(ComplexArray<> pairs, ComplexArray<const double> twiddles, int64_t half) {
  const auto separate = [&]<typename Lanes>(int64_t k, Complex<Lanes> mirrored) {
    const Complex<Lanes> term = pairs.at<Lanes>(k);
    const Complex<Lanes> even = (term + mirrored.conjugate()) * 0.5;
    const Complex<Lanes> odd = (term - mirrored.conjugate()) * twiddles.at<Lanes>(k);
    pairs.set(k, even + odd);
    return (even - odd).conjugate();
  };
  const auto reversed = [](Complex<DoublePair> x) {
    return Complex<DoublePair>{{x.real[1], x.real[0]}, {x.imaginary[1], x.imaginary[0]}};
  };
  const Complex<> first = pairs.at(0);
  pairs.set(0, {first.real + first.imaginary, 0});
  pairs.set(half, {first.real - first.imaginary, 0});
  int64_t k = 1;
  for (; 2 * (k + 1) < half; k += 2)
    pairs.set(half - k - 1, reversed(separate(k, reversed(pairs.at<DoublePair>(half - k - 1)))));
  for (; 2 * k <= half; ++k) pairs.set(half - k, separate(k, pairs.at(half - k)));
}

// The inverse's term k is the forward one's term -k, over the length. A real signal's term -k is
// the conjugate of its term k.
template <typename Element>
void store_terms(ComplexArray<> terms, const FourierJob& job, Element* to) {
  const double scale = job.inverse ? 1 / static_cast<double>(job.length) : 1;
  const auto store = [&](int64_t k, Complex<> term) {
    to[2 * k] = static_cast<Element>(term.real * scale);
    to[2 * k + 1] = static_cast<Element>(term.imaginary * scale);
  };
  const int64_t length = job.length;
  const int64_t kept = job.kept;
  if (job.is_real) {
    const double sign = job.inverse ? -1 : 1;
    store(0, {terms.real[0], 0});
    for (int64_t k = 1; k <= length / 2; ++k) store(k, {terms.real[k], sign * terms.imaginary[k]});
    for (int64_t k = length / 2 + 1; k < kept; ++k)
      store(k, {terms.real[length - k], -sign * terms.imaginary[length - k]});
  } else if (job.inverse) {
    store(0, terms.at(0));
    for (int64_t k = 1; k < kept; ++k) store(k, terms.at(length - k));
  } else {
    for (int64_t k = 0; k < kept; ++k) store(k, terms.at(k));
  }
}

}  // namespace

FourierTransformer::Tables::Tables(int64_t length, bool is_real)
    : length(length),
      is_real(is_real),
      is_halved(is_real && length % 2 == 0),
      fft(is_halved ? length / 2 : length),
      twiddles(is_halved ? length / 4 + 1 : 0) {
  if (!is_halved) return;
  const UnitRoots roots(length);
  for (int64_t k = 0; k <= length / 4; ++k) twiddles.array().set(k, roots[k].times_minus_i() * 0.5);
}

template <typename Element>
void FourierTransformer::transform_rows(const FourierJob& job, int64_t begin, int64_t end,
                                        std::vector<double>& workspace) const {
  // The gap holds a halved signal's last term, and keeps the arrays in different sets of the cache.
  const int64_t pitch = (tables_->fft.capacity() + 7) / 8 * 8 + 72;
  if (std::ssize(workspace) < 4 * pitch) workspace.resize(4 * pitch);
  const ComplexArray<> loaded{workspace.data(), &workspace[pitch]};
  const ComplexArray<> spare{&workspace[2 * pitch], &workspace[3 * pitch]};
  const auto* const window = reinterpret_cast<const Element*>(job.window);
  const int64_t elements = job.is_real ? job.length : 2 * job.length;
  for (int64_t row = begin; row < end; ++row) {
    const Element* const signal = reinterpret_cast<const Element*>(job.signals) + row * elements;
    elements % 2 == 0 ? load_pairs(signal, window, job.is_real, elements / 2, loaded)
                      : load_reals(signal, window, elements, loaded);
    const ComplexArray<> terms = tables_->fft.run(loaded, spare);
    if (tables_->is_halved) separate_pairs(terms, tables_->twiddles.array(), job.length / 2);
    store_terms(terms, job, reinterpret_cast<Element*>(job.terms) + row * job.kept * 2);
  }
}

void FourierTransformer::run(const FourierJob& job, const HostThreads& threads) {
  if (job.rows == 0 || job.length == 0) {
    std::fill_n(job.terms, job.rows * job.kept * 2 * byte_width(job.dtype), std::byte{0});
    return;
  }
  if (!tables_ || tables_->length != job.length || tables_->is_real != job.is_real)
    tables_.emplace(job.length, job.is_real);
  workspaces_.resize(threads.count());
  const auto points = static_cast<double>(tables_->fft.capacity());
  const double nanoseconds = static_cast<double>(job.rows) * points * (1 + 0.3 * std::log2(points));
  threads.share(job.rows, nanoseconds, [&](int64_t begin, int64_t end, int thread) {
    job.dtype == DType::F32 ? transform_rows<float>(job, begin, end, workspaces_[thread])
                            : transform_rows<double>(job, begin, end, workspaces_[thread]);
  });
}

}  // namespace gw
