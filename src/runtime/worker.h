// The process's worker threads, which callers borrow one by one.
#pragma once

#include <atomic>
#include <cstdint>

#include "format/pages.h"

namespace gw {

// Workers spin for a while after each job, then sleep. They last as long as the process, and a
// forked child starts its own.
class Worker {
 public:
  using Job = void (*)(void* argument, int slot);

  // An idle worker for the caller alone, or null if all are busy and there are `limit` already.
  // It prefers the same workers each time, whose caches are warm.
  static Worker* borrow(int limit);
  void give_back() { borrowed_.store(false, std::memory_order_release); }

  void offer(Job job, void* argument, int slot);
  // Withdraws the offer if the worker hasn't taken it up, and otherwise waits for the job's end.
  void withdraw_or_wait();

 private:
  enum class State : uint32_t { Idle, Asleep, Offered, Running };

  static Worker* start(int limit);
  void serve();
  void await_offer();

  alignas(cache_line_bytes) std::atomic<State> state_ = State::Idle;
  Job job_ = nullptr;
  void* argument_ = nullptr;
  int slot_ = 0;

  alignas(cache_line_bytes) std::atomic<bool> borrowed_ = true;
  std::atomic<Worker*> next_ = nullptr;
};

}  // namespace gw
