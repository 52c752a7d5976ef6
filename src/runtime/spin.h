// Waiting for another thread without the delay of sleeping and waking.
#pragma once

#include <chrono>
#include <thread>

#ifdef __x86_64__
#include <xmmintrin.h>
#endif

namespace gw {

// Polls for some microseconds, then lets any thread that shares this core run.
template <typename Condition>
bool spin(const Condition& is_met) {
  for (int attempt = 0; attempt < 512; ++attempt) {
    if (is_met()) return true;
#ifdef __x86_64__
    _mm_pause();
#else
    asm volatile("isb");
#endif
  }
  std::this_thread::yield();
  return false;
}

template <typename Condition>
bool spin_for(std::chrono::microseconds time, const Condition& is_met) {
  using Clock = std::chrono::steady_clock;
  if (spin(is_met)) return true;  // Most waits end here, with no need for the clock.
  for (const auto deadline = Clock::now() + time; Clock::now() < deadline;) {
    if (spin(is_met)) return true;
  }
  return false;
}

}  // namespace gw
