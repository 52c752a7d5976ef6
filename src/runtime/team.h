// Shares a kernel's tasks between the calling thread and borrowed workers.
#pragma once

#include <cstdint>
#include <vector>

#include "runtime/task_board.h"
#include "runtime/worker.h"

namespace gw {

class Team {
 public:
  // `threads` counts the caller. No worker is started once the process has `worker_limit`.
  Team(int threads, int worker_limit);
  ~Team() { disband(); }
  Team(const Team&) = delete;
  Team& operator=(const Team&) = delete;

  // Runs every task once, with the workers that are free. Returns a failing status if any did.
  // It waits for tasks that a worker has claimed, and never for a worker as such.
  KernelStatus run(const KernelCall& call);
  // Lets other callers have the workers.
  void disband();

 private:
  int recruit(int wanted);
  void finish(TaskBoard::Member& caller);

  int threads_;
  int worker_limit_;
  TaskBoard* board_ = nullptr;
  std::vector<Worker*> workers_;  // From slot 1 on.
};

}  // namespace gw
