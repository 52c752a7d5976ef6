#include "runtime/host_threads.h"

#include <algorithm>
#include <array>
#include <atomic>
#include <exception>

#include "runtime/team.h"

namespace gw {
namespace {

constexpr int most_threads = 64;
constexpr double least_nanoseconds_per_thread = 4000;

}  // namespace

void HostThreads::run(int64_t rows, double nanoseconds, const Work& work) const {
  const auto threads = static_cast<int>(std::clamp<double>(
      nanoseconds / least_nanoseconds_per_thread, 1, std::min(count_, most_threads)));
  if (threads == 1 || rows <= 1) return work(0, rows, 0);

  struct Job {
    const Work& work;
    std::array<int64_t, most_threads> scratch;  // A thread learns its number from its place here.
    std::atomic<bool> has_failed;
    std::exception_ptr failure;
  } job{work, {}, false, nullptr};
  const KernelFunction function = [](void* const* buffers, const int64_t* /*sizes*/, int64_t begin,
                                     int64_t end, void* scratch) {
    Job& job = *static_cast<Job*>(buffers[0]);
    try {
      job.work(begin, end, static_cast<int>(static_cast<int64_t*>(scratch) - job.scratch.data()));
    } catch (...) {
      if (!job.has_failed.exchange(true)) job.failure = std::current_exception();
    }
    return static_cast<int32_t>(KernelStatus::Ok);
  };
  void* const buffer = &job;
  team_->run({.function = function,
              .buffers = &buffer,
              .sizes = nullptr,
              .tasks = rows,
              .scratch = reinterpret_cast<std::byte*>(job.scratch.data()),
              .scratch_stride = sizeof(int64_t),
              .most_threads = threads});
  if (job.failure) std::rethrow_exception(job.failure);
}

}  // namespace gw
