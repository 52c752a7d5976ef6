#include "format/threads.h"

#include <algorithm>
#include <limits>

#include "base/error.h"

namespace gw {
namespace {

// A fast core, with its data in its cache.
constexpr double flops_per_microsecond = 64'000;
constexpr double bytes_per_microsecond = 32'000;

constexpr double least_microseconds_per_thread = 2;

}  // namespace

double estimated_microseconds(const Launch& launch, const Bindings& bindings) try {
  return static_cast<double>(evaluate(launch.flops, bindings)) / flops_per_microsecond +
         static_cast<double>(evaluate(launch.bytes, bindings)) / bytes_per_microsecond;
} catch (const Error&) {
  return std::numeric_limits<double>::infinity();  // A count that overflows must not stop a run.
}

int threads_for(const Launch& launch, const Bindings& bindings, int threads) {
  if (threads <= 2) return threads;
  const double worth = estimated_microseconds(launch, bindings) / least_microseconds_per_thread;
  return static_cast<int>(std::clamp<double>(worth, 2, threads));
}

}  // namespace gw
