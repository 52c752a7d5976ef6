// Times a model, and each of its kernels.
#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "tools/model/model.h"

namespace gw {

struct PerfOptions {
  std::optional<int64_t> iterations;  // Nothing means as many as take `total_ms`.
  bool kernels = false;
  double total_ms = 2000;
};

// Of a kernel in a loop, the time, the FLOPs and the bytes are sums over the trips.
struct KernelTiming {
  Launch launch;
  double median_ms;
  int64_t flops;
  int64_t bytes;
  std::optional<int64_t> tasks;
  int64_t launches = 1;              // In one run of the model.
  std::vector<KernelTiming> inside;  // Of a branch or a loop, those that ran.

  double gflops() const { return static_cast<double>(flops) / median_ms / 1e6; }
  double gigabytes_a_second() const { return static_cast<double>(bytes) / median_ms / 1e6; }
};

struct Timing {
  std::vector<double> samples_ms;  // Sorted, and never empty.
  int64_t batch;                   // The first size of the first input that has one.
  int threads;
  std::vector<KernelTiming> kernels;

  double median_ms() const;
  double p99_ms() const;
  // Items of the batch a second.
  double rate() const { return static_cast<double>(batch) * 1e3 / median_ms(); }
};

// Warms up first. Kernels are timed in runs of their own, so their clocks don't slow the total.
Timing perf(Model& model, const NamedTensors& inputs, const PerfOptions& options = {});

}  // namespace gw
