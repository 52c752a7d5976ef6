// After a parallel operator, the pool's workers spin, and a provider has no way to stop that. So we
// give them a parallel loop, in which the first to arrive does the work and the others sleep.
#include "provider/host_pool.h"

#include <atomic>
#include <exception>
#include <thread>

namespace gw::provider {
namespace {

struct Job {
  const std::function<void()>& work;
  std::atomic<bool> is_taken = false;
  std::atomic<int> is_done = 0;
  std::exception_ptr failure;
};

void take_part(void* argument, size_t /*index*/) noexcept {
  Job& job = *static_cast<Job*>(argument);
  if (job.is_taken.exchange(true)) {
    job.is_done.wait(0);
    return;
  }
  try {
    job.work();
  } catch (...) {
    job.failure = std::current_exception();
  }
  job.is_done = 1;
  job.is_done.notify_all();
}

}  // namespace

void while_host_workers_sleep(const OrtKernelContext* call, const std::function<void()>& work) {
  static const size_t cores = std::max(1U, std::thread::hardware_concurrency());
  Job job{work};
  check(ort().KernelContext_ParallelFor(call, take_part, cores, /*num_batch=*/0, &job));
  if (job.failure) std::rethrow_exception(job.failure);
}

}  // namespace gw::provider
