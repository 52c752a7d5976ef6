#include "runtime/worker.h"

#include <linux/futex.h>
#include <pthread.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <chrono>
#include <memory>
#include <system_error>
#include <thread>

#include "runtime/float_mode.h"

namespace gw {
namespace {

using Clock = std::chrono::steady_clock;

// Bridges a serial kernel, or the caller's own work between two runs.
constexpr auto spin_time = std::chrono::milliseconds(2);

// The list of workers only grows, and takes no lock that a fork could leave held.
std::atomic<Worker*> first_worker = nullptr;
std::atomic<int> worker_count = 0;

void forget_workers() {
  first_worker = nullptr;
  worker_count = 0;
}
[[maybe_unused]] const int fork_handler = pthread_atfork(nullptr, nullptr, forget_workers);

// Polls for some microseconds, then lets any thread that shares this core have a turn.
template <typename Condition>
bool poll(const Condition& is_met) {
  for (int attempt = 0; attempt < 512; ++attempt) {
    if (is_met()) return true;
#ifdef __x86_64__
    _mm_pause();
#else
    asm volatile("isb");
#endif
  }
  std::this_thread::yield();
  return false;
}

}  // namespace

Worker* Worker::borrow(int limit) {
  for (Worker* worker = first_worker; worker; worker = worker->next_) {
    if (!worker->borrowed_.load(std::memory_order_relaxed) && !worker->borrowed_.exchange(true)) {
      return worker;
    }
  }
  return start(limit);
}

Worker* Worker::start(int limit) {
  int count = worker_count;
  do {
    if (count >= limit) return nullptr;
  } while (!worker_count.compare_exchange_weak(count, count + 1));

  auto worker = std::make_unique<Worker>();
  try {
    std::thread(&Worker::serve, worker.get()).detach();
  } catch (const std::system_error&) {
    return nullptr;  // It stays counted, so that each launch doesn't try again.
  }
  std::atomic<Worker*>* link = &first_worker;
  for (Worker* next = nullptr; !link->compare_exchange_strong(next, worker.get()); next = nullptr) {
    link = &next->next_;
  }
  return worker.release();
}

void Worker::offer(Job job, void* argument, int slot) {
  job_ = job;
  argument_ = argument;
  slot_ = slot;
  if (state_.exchange(State::Offered) == State::Asleep) {
    syscall(SYS_futex, &state_, FUTEX_WAKE_PRIVATE, 1);
  }
}

void Worker::withdraw_or_wait() {
  State state = state_;
  if (state == State::Offered && state_.compare_exchange_strong(state, State::Idle)) return;
  while (!poll([&] { return state_ != State::Running; })) {
  }
}

void Worker::serve() {
  pthread_setname_np(pthread_self(), "graphweld");
  const KernelFloatMode mode;
  while (true) {
    await_offer();
    State state = State::Offered;
    if (!state_.compare_exchange_strong(state, State::Running)) continue;
    job_(argument_, slot_);
    state_.store(State::Idle, std::memory_order_release);
  }
}

// May also return when an offer has come and gone.
void Worker::await_offer() {
  const auto is_offered = [&] { return state_.load(std::memory_order_relaxed) == State::Offered; };
  if (poll(is_offered)) return;
  for (const auto deadline = Clock::now() + spin_time; Clock::now() < deadline;) {
    if (poll(is_offered)) return;
  }
  State state = State::Idle;
  state_.compare_exchange_strong(state, State::Asleep);
  while (state_ == State::Asleep) {
    syscall(SYS_futex, &state_, FUTEX_WAIT_PRIVATE, State::Asleep, nullptr);
  }
}

}  // namespace gw
