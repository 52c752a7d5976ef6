// Fourier transforms of rows of f32 or f64. They are computed in f64, one row at a time.
#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <vector>

#include "base/dtype.h"
#include "runtime/host_threads.h"
#include "runtime/routines/fft.h"

namespace gw {

// The operands of the graph's Fourier, which states the rules.
struct FourierJob {
  DType dtype;
  const std::byte* signals;  // [rows, length, is_real ? 1 : 2]
  const std::byte* window;   // [length], or null.
  int64_t rows;
  int64_t length;
  bool is_real;
  bool inverse;
  int64_t kept;      // The length, or length / 2 + 1.
  std::byte* terms;  // [rows, kept, 2]
};

// It keeps the tables of the last length, and its memory, from run to run.
class FourierTransformer {
 public:
  void run(const FourierJob& job, const HostThreads& threads = {});

 private:
  struct Tables {
    Tables(int64_t length, bool is_real);

    int64_t length;
    bool is_real;
    // A real signal of even length goes as a complex one of half the length.
    bool is_halved;
    Fft fft;
    ComplexTable twiddles;  // They join the spectra of its even and its odd elements.
  };

  template <typename Element>
  void transform_rows(const FourierJob& job, int64_t begin, int64_t end,
                      std::vector<double>& workspace) const;

  std::optional<Tables> tables_;
  std::vector<std::vector<double>> workspaces_;  // For each thread.
};

}  // namespace gw
