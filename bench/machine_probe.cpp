// Measures what the machine can do at best: fp32 multiply-adds, and reads from main memory.
// Build it for the host's instruction set. Usage: machine_probe THREADS

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <chrono>
#include <cstddef>
#include <cstdlib>
#include <experimental/simd>
#include <span>
#include <thread>
#include <vector>

namespace {

constexpr std::size_t lanes = std::experimental::native_simd<float>::size();
// The compiler's own vector type, on which `a * b + c` is one fused instruction.
using Vector = float __attribute__((vector_size(lanes * sizeof(float))));

// Enough independent sums to hide the latency of each unit, and few enough to stay in registers.
#ifdef __aarch64__
constexpr std::size_t chains = 24;
#else
constexpr std::size_t chains = 12;
#endif

constexpr std::size_t fma_steps = 20'000'000;
constexpr std::size_t memory_bytes = std::size_t{1} << 30;  // Far more than a cache holds.
constexpr int trials = 20;

// Hides a value from the optimiser, so that work on it is neither folded nor dropped.
template <typename T>
void escape(T& value) {
  asm volatile("" : "+m"(value));
}

// Without the attribute, Clang splits 512-bit vectors on some processors that have them.
[[clang::min_vector_width(8 * sizeof(Vector))]] void multiply_add() {
  std::array<Vector, chains> start{};
  Vector factor = Vector{} + 0.5f;
  escape(start);
  escape(factor);
  std::array<Vector, chains> sums = start;
  for (std::size_t step = 0; step < fma_steps; ++step) {
#pragma GCC unroll 32
    for (Vector& sum : sums) sum = sum * factor + factor;
  }
  start = sums;
  escape(start);
}

// Reads several streams at once, as one alone leaves the memory system partly idle.
void read_all(std::span<const Vector> data) {
  constexpr std::size_t streams = 4;
  const std::size_t length = data.size() / streams;
  std::array<Vector, streams> sums{};
  for (std::size_t i = 0; i < length; ++i) {
    for (std::size_t stream = 0; stream < streams; ++stream) {
      sums[stream] += data[stream * length + i];
    }
  }
  std::array<Vector, streams> result = sums;
  escape(result);
}

// The shortest time in which all threads finish `work(thread)`. Other load only ever adds time.
template <typename Work>
double best_seconds(int threads, const Work& work) {
  auto best = std::chrono::duration<double>::max();
  for (int trial = 0; trial < trials; ++trial) {
    const auto start = std::chrono::steady_clock::now();
    std::vector<std::thread> workers;
    for (int thread = 0; thread < threads; ++thread) workers.emplace_back(work, thread);
    for (std::thread& worker : workers) worker.join();
    best = std::min<std::chrono::duration<double>>(best, std::chrono::steady_clock::now() - start);
  }
  return best.count();
}

double peak_gflops(int threads) {
  const double flops = 2.0 * lanes * chains * fma_steps * threads;
  return flops / best_seconds(threads, [](int) { multiply_add(); }) / 1e9;
}

double bandwidth_gbs(int threads) {
  const std::vector<Vector> data(memory_bytes / sizeof(Vector), Vector{} + 1.0f);
  const std::size_t share = data.size() / threads;
  const auto read_share = [&](int thread) {
    read_all(std::span(data).subspan(thread * share, share));
  };
  return memory_bytes / best_seconds(threads, read_share) / 1e9;
}

}  // namespace

int main(int argc, char** argv) {
  const int threads = argc == 2 ? std::strtol(argv[1], nullptr, 10) : 0;
  if (threads < 1) {
    fmt::print(stderr, "usage: machine_probe THREADS\n");
    return 2;
  }
  fmt::print("{{\"gflops\": {:.1f}, \"bandwidth_gbs\": {:.1f}}}\n", peak_gflops(threads),
             bandwidth_gbs(threads));
}
