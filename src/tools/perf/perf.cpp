#include "tools/perf/perf.h"

#include <algorithm>
#include <chrono>

#include "runtime/context.h"
#include "tools/explain/explain.h"

namespace gw {
namespace {

using Milliseconds = std::chrono::duration<double, std::milli>;
using Action = std::function<void()>;

constexpr double warm_up_ms = 100;
constexpr int64_t most_kernel_runs = 200;

double time_ms(const Action& action) {
  const auto start = std::chrono::steady_clock::now();
  action();
  return Milliseconds(std::chrono::steady_clock::now() - start).count();
}

double median_of_sorted(const std::vector<double>& samples) {
  return (samples[(samples.size() - 1) / 2] + samples[samples.size() / 2]) / 2;
}

// Returns the time of a warm run. The first run plans memory and faults it in, so it doesn't count.
double warm_up(const Action& run) {
  run();
  double total_ms = 0;
  int64_t count = 0;
  for (; total_ms < warm_up_ms; ++count) total_ms += time_ms(run);
  return total_ms / static_cast<double>(count);
}

std::vector<double> sample(const Action& run, const PerfOptions& options,
                           const Progress& progress) {
  progress("warming up", 0, 0);
  const auto affordable = static_cast<int64_t>(options.total_ms / warm_up(run));
  const int64_t count = options.iterations.value_or(std::clamp<int64_t>(affordable, 5, 100'000));
  std::vector<double> samples;
  for (int64_t iteration = 0; iteration < count; ++iteration) {
    progress("timing", iteration, count);
    samples.push_back(time_ms(run));
  }
  std::ranges::sort(samples);
  return samples;
}

std::vector<KernelTiming> time_kernels(Context& context, int64_t runs, const Progress& progress) {
  const std::vector<Launch>& launches = context.program().plan().launches;
  std::vector<std::vector<double>> samples(launches.size(), std::vector<double>(runs));
  for (int64_t run = 0; run < runs; ++run) {
    progress("timing kernels", run, runs);
    context.run([&](const LaunchEvent& event) {
      samples[event.launch][run] = Milliseconds(event.time).count();
    });
  }
  std::vector<KernelTiming> kernels;
  for (size_t index = 0; index < launches.size(); ++index) {
    const Launch& launch = launches[index];
    std::ranges::sort(samples[index]);
    kernels.push_back({launch, median_of_sorted(samples[index]),
                       evaluate(launch.flops, context.bindings()),
                       evaluate(launch.bytes, context.bindings()),
                       count_tasks(launch, context.bindings(), context.program().threads())});
  }
  return kernels;
}

int64_t batch_of(const Model& model, const NamedTensors& inputs) {
  for (const TensorInfo& input : model.inputs()) {
    if (!input.shape.empty()) return inputs.at(input.name).dims()[0];
  }
  return 1;
}

}  // namespace

double Timing::median_ms() const { return median_of_sorted(samples_ms); }
double Timing::p99_ms() const { return samples_ms[(samples_ms.size() * 99 + 99) / 100 - 1]; }

Timing perf(Model& model, const NamedTensors& inputs, const PerfOptions& options) {
  if (options.iterations && *options.iterations < 1) {
    fail("expected at least 1 iteration, but found {}", *options.iterations);
  }
  bind_inputs(model.inputs(), inputs);
  Timing timing{.batch = batch_of(model, inputs), .threads = 1};
  if (model.options().backend == Backend::Reference && !options.kernels) {
    const Runner run = model.runner();
    timing.samples_ms = sample([&] { run(inputs); }, options, ignore_progress);
    return timing;
  }
  Context context(model.program());
  context.set_random_state({model.options().random_seed});
  context.set_inputs(inputs);
  timing.threads = model.program().threads();
  timing.samples_ms = sample([&] { context.run(); }, options, model.progress());
  if (options.kernels) {
    const int64_t runs = std::min(std::ssize(timing.samples_ms), most_kernel_runs);
    timing.kernels = time_kernels(context, runs, model.progress());
  }
  return timing;
}

}  // namespace gw
