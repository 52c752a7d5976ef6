// The forward transform of a complex signal of one length, in time n log n and memory n.
#pragma once

#include <cstdint>
#include <vector>

#include "runtime/routines/complex.h"

namespace gw {

// A length with small prime factors takes one pass of Stockham's for each. Any other becomes a
// convolution of such a length, as in Bluestein's method. Threads may share one.
class Fft {
 public:
  // The length is at least 1.
  explicit Fft(int64_t length);

  // How many elements each array of `run` must hold.
  int64_t capacity() const { return padded_; }
  // Overwrites both arrays, and returns the one that has the terms.
  ComplexArray<> run(ComplexArray<> signal, ComplexArray<> spare) const;

  // Splits each of `stride` interleaved transforms into `radix` of the length `rest`.
  struct Pass {
    void (*run)(const Pass& pass, ComplexArray<> from, ComplexArray<> to);
    int64_t stride;
    int64_t rest;
    ComplexTable roots;     // [radix]
    ComplexTable twiddles;  // [radix - 1, rest]
  };

 private:
  void plan_passes();
  void plan_convolution();
  // Leaves the terms in `signal`, by swapping the two as needed.
  void run_passes(ComplexArray<>& signal, ComplexArray<>& spare) const;

  int64_t length_;
  int64_t padded_;  // The length that the passes transform.
  std::vector<Pass> passes_;
  ComplexTable chirp_;
  ComplexTable filter_;  // The spectrum of the chirp's conjugate, over the padded length.
};

}  // namespace gw
