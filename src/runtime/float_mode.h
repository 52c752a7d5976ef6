// The floating-point mode that kernels run in, so that every thread computes the same bits.
#pragma once

#include <fpu_control.h>

#ifdef __x86_64__
#include <xmmintrin.h>
#endif

namespace gw {

// While this lives, the thread rounds to nearest and traps on nothing. Flushing makes subnormal
// operands and results zero.
class KernelFloatMode {
 public:
  explicit KernelFloatMode(bool flushes_subnormals = false) {
    write(flushes_subnormals ? standard | flushing : standard);
  }
  ~KernelFloatMode() { write(saved_); }
  KernelFloatMode(const KernelFloatMode&) = delete;
  KernelFloatMode& operator=(const KernelFloatMode&) = delete;

 private:
#ifdef __x86_64__
  static constexpr unsigned standard = _MM_MASK_MASK;
  static constexpr unsigned flushing = 1U << 15 | 1U << 6;  // FTZ and DAZ.
  static unsigned read() { return _mm_getcsr(); }
  static void write(unsigned mode) { _mm_setcsr(mode); }
#else
  static constexpr unsigned standard = _FPU_DEFAULT;
  static constexpr unsigned flushing = 1U << 24;  // FZ.
  static unsigned read() {
    fpu_control_t mode = 0;
    _FPU_GETCW(mode);
    return mode;
  }
  static void write(fpu_control_t mode) { _FPU_SETCW(mode); }
#endif

  unsigned saved_ = read();
};

}  // namespace gw
