// The one floating-point mode that kernels run in, so that every thread computes the same bits.
#pragma once

#include <fpu_control.h>

#ifdef __x86_64__
#include <xmmintrin.h>
#endif

namespace gw {

// While this lives, the thread rounds to nearest, keeps denormals and traps on nothing.
class KernelFloatMode {
 public:
  KernelFloatMode() { write(standard); }
  ~KernelFloatMode() { write(saved_); }
  KernelFloatMode(const KernelFloatMode&) = delete;
  KernelFloatMode& operator=(const KernelFloatMode&) = delete;

 private:
#ifdef __x86_64__
  static constexpr unsigned standard = _MM_MASK_MASK;
  static unsigned read() { return _mm_getcsr(); }
  static void write(unsigned mode) { _mm_setcsr(mode); }
#else
  static constexpr unsigned standard = _FPU_DEFAULT;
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
