#include "runtime/tune/tune.h"

#include <algorithm>

#include "base/fork_gate.h"
#include "runtime/gpu/resident.h"
#include "runtime/tune/bench.h"

namespace gw {
namespace {

using Clock = std::chrono::steady_clock;
using Seconds = std::chrono::duration<double>;

// The driver compiles each candidate as it loads it, which takes longer than timing it.
constexpr double share_for_loading = 0.6;
// A winner takes at most so much of the untuned schedule's time. Less gain may be noise.
constexpr double most_time_of_winner = 0.97;
constexpr int confirming_rounds = 2;

// The launches that have the same code and sizes.
struct Kernel {
  std::vector<const Launch*> launches;
  std::vector<KernelBench::Weights> weights;
  double work = 0;
  std::vector<gpu::LoadedKernel> alternatives;
  bool is_done = false;
};

Alternative own_schedule(const Launch& launch) {
  return {launch.function, launch.buffers,      launch.sizes,    launch.tasks,
          launch.threads,  launch.shared_bytes, launch.schedule, launch.has_size_table};
}

// In the time that a byte takes to move. It only shares out the budget.
double work_of(const Launch& launch, const Bindings& bindings) {
  constexpr double flops_for_a_byte = 50;
  constexpr double bytes_for_a_launch = 1e6;
  return static_cast<double>(evaluate(launch.flops, bindings)) / flops_for_a_byte +
         static_cast<double>(evaluate(launch.bytes, bindings)) + bytes_for_a_launch;
}

class Tuner {
 public:
  Tuner(Context& context, double seconds)
      : context_(context),
        device_(gpu::device_of(context.program())),
        seconds_(std::min(seconds, 1e6)) {}

  Tuning tune() && {
    // A run that is timed waits after each launch, and so names one that faults.
    context_.set_timer([](const auto&...) {});
    run(std::bind_front(&Tuner::survey, this));
    load_alternatives();
    for (const Kernel& kernel : kernels_) work_left_ += kernel.work;
    run(std::bind_front(&Tuner::visit, this));
    return std::move(tuning_);
  }

 private:
  Clock::time_point after(double seconds) const {
    return start_ + std::chrono::duration_cast<Clock::duration>(Seconds(seconds));
  }

  void run(KernelHook hook) {
    const RandomState random = context_.random_state();
    const auto leave_as_found = [&](Context* context) {
      context->set_kernel_hook(nullptr);
      context->set_timer(nullptr);
      context->set_random_state(random);
    };
    const std::unique_ptr<Context, decltype(leave_as_found)> context(&context_, leave_as_found);
    context->set_kernel_hook(std::move(hook));
    context->run_tentatively();
    if (!context->program().plan().states.empty()) context->stream().undo();
  }

  void survey(const Plan& plan, const Launch& launch, std::span<const Address> buffers,
              const Bindings& bindings) {
    if (launch.alternatives.empty() || evaluate(launch.tasks, bindings) <= 0) return;
    if (!kernel_of_.contains(&launch)) {
      std::string key = fmt::format("{} {} {}", launch.function, evaluate(launch.tasks, bindings),
                                    to_string(to_shape(evaluate(launch.sizes, bindings))));
      for (const Alternative& other : launch.alternatives) key += ' ' + other.function;
      // So that one launch's weights can stand in for another's.
      for (const int number : launch.buffers) {
        const Buffer& buffer = plan.buffers[number];
        key += buffer.kind == Buffer::Kind::Weight ? ' ' + to_string(buffer.bytes) : " -";
      }
      const auto [known, is_new] = kernel_numbers_.try_emplace(key, kernels_.size());
      Kernel& kernel = is_new ? kernels_.emplace_back() : kernels_[known->second];
      kernel_of_[&launch] = known->second;
      kernel.launches.push_back(&launch);
      KernelBench::Weights& weights = kernel.weights.emplace_back();
      for (size_t i = 0; i < launch.buffers.size(); ++i) {
        if (plan.buffers[launch.buffers[i]].kind == Buffer::Kind::Weight)
          weights[kernel.launches.front()->buffers[i]] = buffers[launch.buffers[i]];
      }
    }
    kernels_[kernel_of_.at(&launch)].work += work_of(launch, bindings);
  }

  // The likeliest gains go first: the cheapest candidates of the kernels that do the most work.
  void load_alternatives() {
    const WeldFile& file = context_.program().file();
    const Modules modules = decode_modules(file.code);
    std::multimap<double, const Alternative*, std::greater<>> by_promise;
    for (const Kernel& kernel : kernels_) {
      double rank = 0;
      for (const Alternative& other : kernel.launches.front()->alternatives)
        by_promise.emplace(kernel.work / ++rank, &other);
    }
    std::vector<gpu::KernelImage> images;
    std::map<std::string, size_t> numbers;
    for (const auto& [promise, other] : by_promise) {
      if (!numbers.try_emplace(other->function, images.size()).second) continue;
      images.push_back(
          gpu::image_of(file, modules, other->function, other->threads, other->shared_bytes));
    }
    const AllowForks in_the_driver;
    const std::vector<gpu::LoadedKernel> loaded =
        gpu::load_kernels(device_, images, after(seconds_ * share_for_loading));
    for (Kernel& kernel : kernels_) {
      for (const Alternative& other : kernel.launches.front()->alternatives)
        kernel.alternatives.push_back(loaded[numbers.at(other.function)]);
    }
  }

  void visit(const Plan& plan, const Launch& launch, std::span<const Address> buffers,
             const Bindings& bindings) {
    const auto found = kernel_of_.find(&launch);
    if (found == kernel_of_.end()) return;
    Kernel& kernel = kernels_[found->second];
    if (kernel.launches.front() != &launch || std::exchange(kernel.is_done, true)) return;
    const double used = Seconds(Clock::now() - start_).count();
    const double share = (seconds_ - used) * kernel.work / std::max(work_left_, kernel.work);
    work_left_ -= kernel.work;
    const auto was_reached = [](const gpu::LoadedKernel& other) {
      return other.kernel || !other.failure.empty();
    };
    if (share <= 0 || std::ranges::none_of(kernel.alternatives, was_reached)) return;

    context_.queue().wait();
    KernelBench bench(device_, plan, launch, buffers, bindings, kernel.weights);
    choose(kernel, bench, after(used + share));
    bench.restore();
  }

  void choose(const Kernel& kernel, KernelBench& bench, Clock::time_point deadline) {
    const Launch& launch = *kernel.launches.front();
    std::vector<ScheduleTrial>& trials = tuning_.trials;
    const auto add_trial = [&](const std::string& schedule) -> ScheduleTrial& {
      return trials.emplace_back(
          ScheduleTrial{launch.name, static_cast<int>(kernel.launches.size()), schedule});
    };
    void* const own_code = context_.program().resident()->kernel(launch);
    const Alternative own = own_schedule(launch);
    const size_t untuned = trials.size();
    add_trial(launch.schedule).seconds = bench.time(own_code, own);

    std::multimap<double, std::pair<size_t, size_t>> by_time;  // The alternative, and its trial.
    for (size_t index = 0; index < kernel.alternatives.size(); ++index) {
      const auto& [code, failure] = kernel.alternatives[index];
      if (failure.empty() && (!code || (!by_time.empty() && Clock::now() > deadline))) continue;
      ScheduleTrial& trial = add_trial(launch.alternatives[index].schedule);
      trial.refusal = failure;
      try {
        if (code) trial.seconds = bench.time(code.get(), launch.alternatives[index]);
      } catch (const Error& error) {
        if (!bench.has_survived()) throw;
        trial.refusal = error.what();
      }
      if (trial.refusal.empty())
        by_time.emplace(trial.seconds, std::pair(index, trials.size() - 1));
    }

    for (const auto& [first_time, place] : by_time) {
      const Alternative& other = launch.alternatives[place.first];
      void* const code = kernel.alternatives[place.first].kernel.get();
      ScheduleTrial& trial = trials[place.second];
      double& to_beat = trials[untuned].seconds;
      const auto is_faster = [&] { return trial.seconds < most_time_of_winner * to_beat; };
      // By turns, as the device's clock may have risen since the first was timed.
      for (int round = 0; round < confirming_rounds && is_faster(); ++round) {
        to_beat = std::min(to_beat, bench.time(own_code, own));
        trial.seconds = std::min(trial.seconds, bench.time(code, other));
      }
      if (!is_faster()) break;
      if (!bench.has_expectation()) bench.expect_as(own_code, own);
      trial.refusal = bench.disagreement(code, other).value_or("");
      if (!trial.refusal.empty()) continue;
      trial.is_kept = true;
      for (const Launch* like : kernel.launches) tuning_.winners[like->name] = place.first;
      return;
    }
    trials[untuned].is_kept = true;
  }

  Context& context_;
  gpu::Device& device_;
  double seconds_;
  Clock::time_point start_ = Clock::now();
  std::vector<Kernel> kernels_;
  std::map<std::string, size_t> kernel_numbers_;
  std::map<const Launch*, size_t> kernel_of_;
  double work_left_ = 0;
  Tuning tuning_;
};

}  // namespace

Tuning tune(Context& context, double seconds) {
  if (!(seconds >= 0)) fail("expected at least 0 seconds of tuning, but found {}", seconds);
  return Tuner(context, seconds).tune();
}

}  // namespace gw
