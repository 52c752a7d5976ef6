#include "runtime/tune/bench.h"

#include <algorithm>
#include <chrono>
#include <cstring>
#include <set>

#include "base/error.h"
#include "runtime/difference.h"
#include "runtime/gpu/launch_failure.h"

namespace gw {
namespace {

// In a round this long, the wait at its end hardly counts.
constexpr double round_seconds = 1e-3;
// A round goes through all the sets of weights, unless that makes it longer than this.
constexpr double longest_round_seconds = 1e-2;
constexpr int64_t most_launches_in_round = 128;
// In every float type these bytes are a NaN, or nearly so, which shows an element left unwritten.
constexpr uint8_t poison = 0xff;

bool is_first_to_name(const Plan& plan, const Launch& launch, int buffer) {
  return std::none_of(plan.launches.data(), &launch, [&](const Launch& earlier) {
    return std::ranges::count(earlier.buffers, buffer) > 0;
  });
}

// Most stretches of a result have the same bits, and those need no arithmetic.
std::optional<std::string> first_difference(const Tensor& got, const Tensor& want) {
  constexpr int64_t stretch = int64_t{1} << 16;
  for (int64_t first = 0; first < want.count(); first += stretch) {
    const auto part_of = [&](const Tensor& whole) {
      return Tensor(whole.dtype(), {std::min(stretch, whole.count() - first)},
                    whole.data() + first * byte_width(whole.dtype()), nullptr);
    };
    if (part_of(got) == part_of(want)) continue;
    const Difference outcome = difference(part_of(got), part_of(want));
    if (!outcome.passed) return fmt::format("from element {} on, {}", first, outcome.detail);
  }
  return std::nullopt;
}

}  // namespace

KernelBench::KernelBench(gpu::Device& device, const Plan& plan, const Launch& launch,
                         std::span<const Address> buffers, const Bindings& bindings,
                         std::vector<Weights> weights)
    : name_(launch.name),
      buffers_(buffers),
      bindings_(bindings),
      weights_(std::move(weights)),
      status_memory_(device, sizeof(KernelStatus)),
      queue_(device) {
  for (const int number : std::set(launch.buffers.begin(), launch.buffers.end())) {
    const Buffer& buffer = plan.buffers[number];
    if (buffer.kind == Buffer::Kind::Input || buffer.kind == Buffer::Kind::Weight) continue;
    Written& written = written_.emplace_back(
        Written{buffers[number], buffer.dtype.value_or(DType::U8),
                static_cast<size_t>(std::max<int64_t>(evaluate(buffer.bytes, bindings), 0))});
    if (is_first_to_name(plan, launch, number)) continue;
    written.before = std::make_unique<gpu::Block>(device, written.bytes);
    queue_.copy(written.address, written.before->address(), written.bytes);
  }
}

void KernelBench::restore() {
  for (const Written& buffer : written_) {
    if (buffer.before) queue_.copy(buffer.before->address(), buffer.address, buffer.bytes);
  }
  queue_.wait();
}

bool KernelBench::has_survived() {
  try {
    queue_.wait();
    return true;
  } catch (const Error&) {
    return false;
  }
}

void KernelBench::wait_for(const Alternative& schedule) {
  try {
    queue_.wait();
  } catch (const Error& error) {
    gpu::fail_launch(name_, schedule.schedule, error);
  }
}

gpu::Dispatch KernelBench::dispatch_for(void* kernel, const Alternative& schedule,
                                        const Weights& weights) const {
  gpu::Dispatch dispatch{.kernel = kernel,
                         .sizes = evaluate(schedule.sizes, bindings_),
                         .workgroups = evaluate(schedule.tasks, bindings_),
                         .threads = schedule.threads,
                         .shared_bytes = schedule.shared_bytes,
                         .has_size_table = schedule.has_size_table};
  for (const int buffer : schedule.buffers)
    dispatch.buffers.push_back(weights.contains(buffer) ? weights.at(buffer) : buffers_[buffer]);
  dispatch.buffers.push_back(status_memory_.address());
  return dispatch;
}

double KernelBench::time_round(const Alternative& schedule,
                               std::span<const gpu::Dispatch> dispatches, int64_t launches) {
  queue_.wait();
  for (int64_t i = 0; i < launches; ++i) queue_.launch(dispatches[i % dispatches.size()]);
  const auto start = std::chrono::steady_clock::now();  // The queue has held them all back.
  wait_for(schedule);
  const std::chrono::duration<double> time = std::chrono::steady_clock::now() - start;
  return time.count() / static_cast<double>(launches);
}

double KernelBench::time(void* kernel, const Alternative& schedule) {
  std::vector<gpu::Dispatch> dispatches;
  for (const Weights& weights : weights_)
    dispatches.push_back(dispatch_for(kernel, schedule, weights));
  if (launches_in_round_ == 0) {
    time_round(schedule, dispatches, 1);  // A driver may finish compiling at the first launch.
    const double once = std::max(time_round(schedule, dispatches, 1), 1e-7);
    const double for_weights =
        std::min(static_cast<double>(weights_.size()), longest_round_seconds / once);
    launches_in_round_ =
        std::clamp<int64_t>(static_cast<int64_t>(std::max(round_seconds / once, for_weights)), 1,
                            most_launches_in_round);
  }
  // The first round warms up, and the second makes the graph that the others replay.
  const int rounds = launches_in_round_ > 1 ? 5 : 3;
  double least = time_round(schedule, dispatches, launches_in_round_);
  for (int round = 1; round < rounds; ++round)
    least = std::min(least, time_round(schedule, dispatches, launches_in_round_));
  return least;
}

KernelStatus KernelBench::run_once(void* kernel, const Alternative& schedule) {
  restore();
  for (const Written& buffer : written_) {
    if (!buffer.before) queue_.fill(buffer.address, buffer.bytes, poison);
  }
  KernelStatus status = KernelStatus::Ok;
  queue_.fill(status_memory_.address(), sizeof(status), 0);
  queue_.launch(dispatch_for(kernel, schedule, {}));
  wait_for(schedule);
  status_memory_.read(0, std::as_writable_bytes(std::span(&status, 1)));
  return status;
}

Tensor KernelBench::read(const Written& buffer) {
  Tensor tensor(buffer.dtype, {static_cast<int64_t>(buffer.bytes) / byte_width(buffer.dtype)});
  queue_.download(buffer.address, {tensor.mutable_data(), tensor.byte_size()});
  queue_.wait();
  return tensor;
}

void KernelBench::expect_as(void* kernel, const Alternative& schedule) {
  const KernelStatus status = run_once(kernel, schedule);
  for (Written& buffer : written_) buffer.wanted = read(buffer);
  status_ = status;
}

std::optional<std::string> KernelBench::disagreement(void* kernel, const Alternative& schedule) {
  if (run_once(kernel, schedule) != status_) return "it reports another status";
  for (const Written& buffer : written_) {
    if (const auto detail = first_difference(read(buffer), buffer.wanted))
      return "its values differ: " + *detail;
  }
  return std::nullopt;
}

}  // namespace gw
