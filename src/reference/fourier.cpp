// The Fourier transform, in its plainest form that isn't quadratic.
#include <bit>
#include <complex>
#include <numbers>
#include <vector>

#include "reference/ops.h"

namespace gw::reference {
namespace {

using Signal = std::vector<std::complex<double>>;

// exp(sign * 2 pi i * step / steps)
std::complex<double> root(int sign, size_t step, size_t steps) {
  return std::polar(
      1.0, sign * 2 * std::numbers::pi * static_cast<double>(step) / static_cast<double>(steps));
}

// The length is a power of two.
Signal transform_by_halves(const Signal& signal, int sign) {
  const size_t half = signal.size() / 2;
  if (half == 0) return signal;
  Signal sums(half);
  Signal differences(half);
  for (size_t j = 0; j < half; ++j) {
    sums[j] = signal[j] + signal[j + half];
    differences[j] = (signal[j] - signal[j + half]) * root(sign, j, signal.size());
  }
  const Signal even = transform_by_halves(sums, sign);
  const Signal odd = transform_by_halves(differences, sign);
  Signal terms(signal.size());
  for (size_t k = 0; k < terms.size(); ++k) terms[k] = (k % 2 == 0 ? even : odd)[k / 2];
  return terms;
}

Signal transform_by_definition(const Signal& signal, int sign) {
  const size_t length = signal.size();
  Signal roots(length);
  for (size_t j = 0; j < length; ++j) roots[j] = root(sign, j, length);
  Signal terms(length);
  for (size_t k = 0; k < length; ++k) {
    for (size_t j = 0; j < length; ++j) terms[k] += signal[j] * roots[j * k % length];
  }
  return terms;
}

// As 2jk = j^2 + k^2 - (k - j)^2, the sums are a convolution, which may be padded to any length.
Signal transform_by_convolution(const Signal& signal, int sign) {
  const size_t length = signal.size();
  const size_t padded = std::bit_ceil(2 * length);
  const auto chirp = [&](size_t j) { return root(sign, j * j % (2 * length), 2 * length); };
  Signal weighted(padded);
  Signal filter(padded);
  for (size_t j = 0; j < length; ++j) {
    weighted[j] = signal[j] * chirp(j);
    filter[j] = filter[(padded - j) % padded] = std::conj(chirp(j));
  }
  weighted = transform_by_halves(weighted, -1);
  filter = transform_by_halves(filter, -1);
  for (size_t k = 0; k < padded; ++k) weighted[k] *= filter[k] / static_cast<double>(padded);
  Signal terms = transform_by_halves(weighted, 1);
  terms.resize(length);
  for (size_t k = 0; k < length; ++k) terms[k] *= chirp(k);
  return terms;
}

Signal transform(const Signal& signal, int sign) {
  constexpr size_t longest_by_definition = 256;
  if (std::has_single_bit(signal.size())) return transform_by_halves(signal, sign);
  return signal.size() <= longest_by_definition ? transform_by_definition(signal, sign)
                                                : transform_by_convolution(signal, sign);
}

}  // namespace

void fourier(bool inverse, Operands operands, Tensor& result) {
  const Tensor& signals = operands[0];
  if (signals.count() == 0) return;
  const int64_t parts = signals.dims().back();
  const int64_t length = signals.dims().end()[-2];
  const int64_t kept = result.dims().end()[-2];
  Signal signal(length);
  for (int64_t row = 0; row < signals.count() / (length * parts); ++row) {
    for (int64_t j = 0; j < length; ++j) {
      const int64_t first = (row * length + j) * parts;
      signal[j] = {signals.double_at(first), parts == 2 ? signals.double_at(first + 1) : 0};
      if (operands.size() == 2) signal[j] *= operands[1].double_at(j);
    }
    const Signal terms = transform(signal, inverse ? 1 : -1);
    for (int64_t k = 0; k < kept; ++k) {
      const std::complex<double> term = terms[k] / (inverse ? static_cast<double>(length) : 1);
      result.set_double(2 * (row * kept + k), term.real());
      result.set_double(2 * (row * kept + k) + 1, term.imag());
    }
  }
}

}  // namespace gw::reference
