// Shares a kernel's tasks between the calling thread and borrowed workers.
#pragma once

#include <atomic>
#include <cstddef>
#include <cstdint>
#include <vector>

#include "format/plan.h"
#include "runtime/worker.h"

namespace gw {

struct KernelCall {
  KernelFunction function;
  void* const* buffers;
  const int64_t* sizes;
  int64_t tasks;
  std::byte* scratch;  // Thread i's starts at i * scratch_stride.
  size_t scratch_stride;
};

// Each thread owns a contiguous share of the tasks, the caller always the first, so that
// consecutive kernels find their data in the same core's cache. A thread takes half of what is
// left of its share at a time, and then steals from the back of the others'.
class Team {
 public:
  // `threads` counts the caller. No worker is started once the process has `worker_limit`.
  Team(int threads, int worker_limit);
  ~Team() { disband(); }
  Team(const Team&) = delete;
  Team& operator=(const Team&) = delete;

  // Runs every task once, with the workers that are free. Returns a failing status if any did.
  KernelStatus run(const KernelCall& call);
  // Lets other callers have the workers.
  void disband();

 private:
  // In units of `grain_` tasks, so that both ends fit one atomic word.
  struct alignas(uint64_t) Range {
    uint32_t begin;
    uint32_t end;
  };
  struct alignas(cache_line_bytes) Share {
    std::atomic<Range> range;
  };

  int recruit(int64_t tasks);
  void drain(int slot);
  bool steal(int slot);

  std::vector<Share> shares_;
  std::vector<Worker*> workers_;
  int worker_limit_;
  KernelCall call_{};
  int64_t grain_ = 1;
  int members_ = 1;
  std::atomic<KernelStatus> status_ = KernelStatus::Ok;
};

}  // namespace gw
