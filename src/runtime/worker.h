// The process's worker threads, which callers borrow for a run.
#pragma once

#include <atomic>
#include <cstdint>

#include "runtime/task_board.h"

namespace gw {

// A worker watches the board at which it was last seated. It spins for a while after each launch
// that includes it, then sleeps. Workers last as long as the process, and a forked child starts its
// own.
class Worker {
 public:
  // A worker for the caller alone, or null if all are busy and there are `limit` already. It
  // prefers the same workers each time, whose caches are warm. The search starts behind `after`,
  // if that isn't null, so that borrowing many takes one pass.
  static Worker* borrow(int limit, Worker* after);
  void give_back() { borrowed_.store(false, std::memory_order_release); }
  // Has those that aren't borrowed sleep at once, as other threads are about to need their cores.
  static void rest_idle_ones();

  void sit_at(TaskBoard::Seat& seat);
  // The slots form a tree, so that no thread has to wake more than a few others.
  static void wake_children(TaskBoard& board, const TaskBoard::Member& parent);

 private:
  static Worker* start(int limit);
  void serve();
  bool join_new_launch();
  void sleep();

  // Seldom written, so that polling them costs nothing.
  alignas(false_sharing_bytes) std::atomic<TaskBoard::Seat*> seat_ = nullptr;
  std::atomic<uint32_t> asleep_ = 0;
  std::atomic<bool> should_rest_ = false;

  alignas(false_sharing_bytes) std::atomic<bool> borrowed_ = true;
  std::atomic<Worker*> next_ = nullptr;

  // The thread's own. `board_` and `member_` are of the last launch that it joined.
  alignas(false_sharing_bytes) TaskBoard* board_ = nullptr;
  TaskBoard::Member member_;
};

}  // namespace gw
