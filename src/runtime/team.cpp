#include "runtime/team.h"

#include <algorithm>

namespace gw {
namespace {

void start_scratch(const KernelCall& call, int slot) {
  if (call.scratch_stride > 0)
    std::fill_n(call.scratch + slot * call.scratch_stride, sizeof(int64_t), std::byte{0});
}

}  // namespace

Team::Team(int threads, int worker_limit) : shares_(threads), worker_limit_(worker_limit) {
  workers_.reserve(threads - 1);
}

void Team::disband() {
  for (Worker* worker : workers_) worker->give_back();
  workers_.clear();
}

int Team::recruit(int64_t tasks) {
  const size_t wanted = std::min(shares_.size(), static_cast<size_t>(tasks));
  while (workers_.size() + 1 < wanted) {
    Worker* worker = Worker::borrow(worker_limit_);
    if (!worker) break;
    workers_.push_back(worker);
  }
  return static_cast<int>(std::min(wanted, workers_.size() + 1));
}

KernelStatus Team::run(const KernelCall& call) {
  if (call.tasks <= 0) return KernelStatus::Ok;
  const int members = recruit(call.tasks);
  if (members == 1) {
    start_scratch(call, 0);
    return KernelStatus{call.function(call.buffers, call.sizes, 0, call.tasks, call.scratch)};
  }

  call_ = call;
  members_ = members;
  grain_ = (call.tasks >> 31) + 1;
  status_.store(KernelStatus::Ok, std::memory_order_relaxed);
  const int64_t units = (call.tasks - 1) / grain_ + 1;
  const auto bound = [&](int slot) { return static_cast<uint32_t>(units * slot / members); };
  for (int slot = 0; slot < members; ++slot) {
    shares_[slot].range.store({bound(slot), bound(slot + 1)}, std::memory_order_relaxed);
  }

  const Worker::Job work = [](void* argument, int slot) {
    Team& team = *static_cast<Team*>(argument);
    start_scratch(team.call_, slot);
    do {
      team.drain(slot);
    } while (team.steal(slot));
  };
  for (int slot = 1; slot < members; ++slot) workers_[slot - 1]->offer(work, this, slot);
  work(this, 0);
  for (int slot = 1; slot < members; ++slot) workers_[slot - 1]->withdraw_or_wait();
  return status_.load(std::memory_order_relaxed);
}

void Team::drain(int slot) {
  std::atomic<Range>& share = shares_[slot].range;
  void* scratch = call_.scratch + slot * call_.scratch_stride;
  for (Range left = share; left.begin < left.end; left = share) {
    const uint32_t middle = left.end - (left.end - left.begin) / 2;
    if (!share.compare_exchange_weak(left, {middle, left.end})) continue;
    const KernelStatus status{call_.function(call_.buffers, call_.sizes, left.begin * grain_,
                                             std::min(middle * grain_, call_.tasks), scratch)};
    if (status != KernelStatus::Ok) status_ = status;
  }
}

// The stolen tasks become the thief's share, from which they can be stolen again.
bool Team::steal(int slot) {
  for (int distance = 1; distance < members_; ++distance) {
    std::atomic<Range>& victim = shares_[(slot + distance) % members_].range;
    for (Range left = victim; left.begin < left.end;) {
      const uint32_t middle = left.begin + (left.end - left.begin) / 2;
      if (!victim.compare_exchange_weak(left, {left.begin, middle})) continue;
      shares_[slot].range.store({middle, left.end}, std::memory_order_release);
      return true;
    }
  }
  return false;
}

}  // namespace gw
