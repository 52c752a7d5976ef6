#include "runtime/worker.h"

#include <linux/futex.h>
#include <pthread.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <algorithm>
#include <chrono>
#include <memory>
#include <system_error>
#include <thread>

#include "runtime/float_mode.h"
#include "runtime/spin.h"

namespace gw {
namespace {

// Bridges a serial kernel, or the caller's own work between two runs.
constexpr auto spin_time = std::chrono::milliseconds(2);

constexpr int children_per_slot = 4;

// The list of workers only grows, and takes no lock that a fork could leave held.
std::atomic<Worker*> first_worker = nullptr;
std::atomic<int> worker_count = 0;

void forget_workers() {
  first_worker = nullptr;
  worker_count = 0;
}
[[maybe_unused]] const int fork_handler = pthread_atfork(nullptr, nullptr, forget_workers);

}  // namespace

Worker* Worker::borrow(int limit, Worker* after) {
  for (Worker* worker = after ? after->next_ : first_worker; worker; worker = worker->next_) {
    if (!worker->borrowed_.load(std::memory_order_relaxed) && !worker->borrowed_.exchange(true)) {
      return worker;
    }
  }
  return start(limit);
}

void Worker::rest_idle_ones() {
  for (Worker* worker = first_worker; worker; worker = worker->next_) {
    if (!worker->borrowed_ && worker->asleep_ == 0) worker->should_rest_ = true;
  }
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

// Most runs seat the same workers as the last, and then write nothing that those are polling.
void Worker::sit_at(TaskBoard::Seat& seat) {
  if (seat.worker != this) seat.worker = this;
  if (seat_ != &seat) seat_ = &seat;
  if (should_rest_) should_rest_ = false;
}

void Worker::wake_children(TaskBoard& board, const TaskBoard::Member& parent) {
  const int first = parent.slot * children_per_slot + 1;
  const int end = std::min<int>(first + children_per_slot, parent.notice.threads);
  for (int slot = first; slot < end; ++slot) {
    std::atomic<uint32_t>& asleep = board.seat(slot).worker.load()->asleep_;
    if (asleep != 0 && asleep.exchange(0) != 0) syscall(SYS_futex, &asleep, FUTEX_WAKE_PRIVATE, 1);
  }
}

void Worker::serve() {
  pthread_setname_np(pthread_self(), "graphweld");
  const KernelFloatMode mode;
  // Looking again at shares that were empty reads only this core's cache, until one is refilled.
  const auto is_needed = [&] {
    const bool has_joined = join_new_launch();
    return (board_ && board_->work(member_, TaskBoard::Victims::Few)) || has_joined;
  };
  while (true) {
    bool was_needed = false;
    spin_for(spin_time, [&] {
      was_needed = is_needed();
      return was_needed || should_rest_.load(std::memory_order_relaxed);
    });
    if (!was_needed) sleep();
  }
}

bool Worker::join_new_launch() {
  const TaskBoard::Seat* seat = seat_;
  if (!seat) return false;
  const TaskBoard::Notice notice = seat->board->notice(seat->slot);
  if (seat->board == board_ && notice.launch == member_.notice.launch) return false;
  // The seat is checked after the notice is read, or two workers could take one launch's slot.
  if (seat->slot >= notice.threads || seat->worker != this) return false;
  board_ = seat->board;
  member_ = {.slot = seat->slot, .notice = notice};
  wake_children(*board_, member_);
  return true;
}

void Worker::sleep() {
  should_rest_ = false;
  asleep_ = 1;
  if (join_new_launch()) asleep_ = 0;  // It was posted too early for its caller to see the flag.
  while (asleep_ != 0) syscall(SYS_futex, &asleep_, FUTEX_WAIT_PRIVATE, 1, nullptr);
}

}  // namespace gw
