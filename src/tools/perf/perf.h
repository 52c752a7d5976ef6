// Times a model, and each of its kernels.
#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "tools/model/inputs.h"

namespace gw {

struct PerfOptions {
  std::optional<int64_t> iterations;  // Nothing means as many as take `total_ms`.
  bool kernels = false;
  double total_ms = 2000;
  // For a model whose state grows: the length of a prompt, and the length at which it decodes.
  std::optional<int64_t> prompt;
  std::optional<int64_t> past;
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
  // Where the samples are a decoder's steps of one token.
  struct Decoding {
    int64_t past;
    int64_t prompt;
    double prompt_ms;
  };
  std::optional<Decoding> decoding;

  double median_ms() const;
  double p99_ms() const;
  // Items of the batch a second.
  double rate() const { return static_cast<double>(batch) * 1e3 / median_ms(); }
  double prompt_rate() const {
    return static_cast<double>(batch * decoding.value().prompt) * 1e3 / decoding.value().prompt_ms;
  }
};

// Warms up first. Kernels are timed in runs of their own, so their clocks don't slow the total.
Timing perf(Model& model, const NamedTensors& inputs, const PerfOptions& options = {});
// Times a prompt on an empty state, and then single tokens after a past that prompts have filled.
Timing perf_decoder(Model& model, const InputOptions& inputs, const PerfOptions& options);

}  // namespace gw
