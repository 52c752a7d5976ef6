#include "tools/perf/perf.h"

#include <algorithm>
#include <chrono>
#include <unordered_map>

#include "runtime/context.h"
#include "tools/explain/explain.h"
#include "tools/model/steps.h"

namespace gw {
namespace {

using Milliseconds = std::chrono::duration<double, std::milli>;

struct Action {
  std::function<void()> timed;
  std::function<void()> before = [] {};
};

constexpr int64_t usual_length = 128;
// A decoder's sizes change at each step, which costs time. After so many it starts again.
constexpr int64_t steps_in_a_row = 8;
constexpr double warm_up_ms = 100;
constexpr int64_t most_kernel_runs = 200;

double time_ms(const Action& action) {
  action.before();
  const auto start = std::chrono::steady_clock::now();
  action.timed();
  return Milliseconds(std::chrono::steady_clock::now() - start).count();
}

double median_of_sorted(const std::vector<double>& samples) {
  return (samples[(samples.size() - 1) / 2] + samples[samples.size() / 2]) / 2;
}

// Returns the time of a warm run. The first run plans memory and faults it in, so it doesn't count.
double warm_up(const Action& run) {
  time_ms(run);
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

struct Tally {
  std::vector<double> samples_ms;  // One for each run.
  int64_t flops = 0;
  int64_t bytes = 0;
  int64_t launches = 0;
  std::optional<int64_t> tasks;  // Of its first launch.
};
using Tallies = std::unordered_map<const Launch*, Tally>;

void add_timings(const Plan& plan, Tallies& tallies, std::vector<KernelTiming>& kernels) {
  for (const Launch& launch : plan.launches) {
    Tally& tally = tallies.at(&launch);
    if (tally.launches == 0) continue;
    std::ranges::sort(tally.samples_ms);
    kernels.push_back({launch, median_of_sorted(tally.samples_ms), tally.flops, tally.bytes,
                       tally.tasks, tally.launches});
    if (!launch.call) continue;
    for (const Plan& body : launch.call->bodies) add_timings(body, tallies, kernels.back().inside);
  }
}

std::vector<KernelTiming> time_kernels(Context& context, const Action& action, int64_t runs,
                                       const Progress& progress) {
  const Plan& plan = context.program().plan();
  Tallies tallies;
  for_each_launch(plan, [&](const Launch& launch) { tallies[&launch].samples_ms.resize(runs); });
  // Counting has a run of its own, as its time would be charged to the loop around a kernel.
  context.set_timer([&](const Launch& launch, auto /*time*/, const Bindings& sizes) {
    Tally& tally = tallies.at(&launch);
    tally.flops += evaluate(launch.flops, sizes);
    tally.bytes += evaluate(launch.bytes, sizes);
    if (tally.launches++ == 0)
      tally.tasks = count_tasks(launch, sizes, context.program().threads());
  });
  time_ms(action);
  for (int64_t run = 0; run < runs; ++run) {
    progress("timing kernels", run, runs);
    context.set_timer([&](const Launch& launch, auto time, const Bindings& /*sizes*/) {
      tallies.at(&launch).samples_ms[run] += Milliseconds(time).count();
    });
    time_ms(action);
  }
  context.set_timer({});
  std::vector<KernelTiming> kernels;
  add_timings(plan, tallies, kernels);
  return kernels;
}

int64_t batch_of(const Model& model, const NamedTensors& inputs) {
  for (const TensorInfo& input : model.inputs()) {
    if (!input.shape.empty()) return inputs.at(input.name).dims()[0];
  }
  return 1;
}

void check(const PerfOptions& options) {
  if (options.iterations && *options.iterations < 1)
    fail("expected at least 1 iteration, but found {}", *options.iterations);
}

Timing measure(Model& model, Context& context, const Action& action, int64_t batch,
               const PerfOptions& options) {
  if (options.kernels && model.program().resident()) {
    // A fault ends all use of a GPU, and only a run that waits after each kernel can name it.
    context.set_timer([](const auto&...) {});
    time_ms(action);
    context.set_timer({});
  }
  Timing timing{sample(action, options, model.progress()), batch, model.program().threads()};
  if (options.kernels) {
    const int64_t runs = std::min(std::ssize(timing.samples_ms), most_kernel_runs);
    timing.kernels = time_kernels(context, action, runs, model.progress());
  }
  return timing;
}

}  // namespace

double Timing::median_ms() const { return median_of_sorted(samples_ms); }
double Timing::p99_ms() const { return samples_ms[(samples_ms.size() * 99 + 99) / 100 - 1]; }

Timing perf(Model& model, const NamedTensors& inputs, const PerfOptions& options) {
  check(options);
  if (options.prompt || options.past)
    fail("--prompt and --past need a state that grows, and some inputs left to make up");
  model.bind(inputs);
  if (model.options().backend == Backend::Reference && !options.kernels) {
    const Runner run = model.runner();
    return {sample({[&] { run(inputs); }}, options, ignore_progress), batch_of(model, inputs), 1};
  }
  Context context(model.program());
  context.set_random_state({model.options().random_seed});
  feed(context, inputs);
  Action action{[&] { context.run(); }};
  if (has_growing_state(model)) {
    action.before = [&, start = std::shared_ptr(context.stream().copy())] {
      context.use_stream(start->copy());
    };
  }
  return measure(model, context, action, batch_of(model, inputs), options);
}

Timing perf_decoder(Model& model, const InputOptions& inputs, const PerfOptions& options) {
  check(options);
  const int64_t prompt = options.prompt.value_or(usual_length);
  const int64_t past = options.past.value_or(usual_length);
  Context context(model.program());
  context.set_random_state({model.options().random_seed});
  const auto run = [&] { context.run(); };
  const auto set_step = [&](const Step& step) { feed(context, step_inputs(model, inputs, step)); };
  const auto start = [&](const Step& step) {
    context.stream().reset();
    set_step(step);
  };
  const double prompt_ms =
      median_of_sorted(sample({run, [&] { start({0, prompt}); }}, options, model.progress()));

  context.stream().reset();
  for (int64_t filled = 0; filled < past; filled += usual_length) {
    model.progress()("filling the state", filled, past);
    set_step({filled, std::min(usual_length, past - filled)});
    run();
  }
  const std::unique_ptr<Stream> filled = context.stream().copy();
  const auto next_step = [&, count = int64_t{0}]() mutable {
    if (count % steps_in_a_row == 0) context.use_stream(filled->copy());
    set_step({past + count++ % steps_in_a_row, 1});
  };
  const int64_t batch = batch_of(model, step_inputs(model, inputs, {past, 1}));
  Timing timing = measure(model, context, {run, next_step}, batch, options);
  timing.decoding = {past, prompt, prompt_ms};
  return timing;
}

}  // namespace gw
