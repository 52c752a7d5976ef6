#include "runtime/team.h"

#include <algorithm>
#include <chrono>
#include <thread>
#include <utility>

#include "runtime/spin.h"

namespace gw {
namespace {

// Few tasks take longer, so the worker that is awaited has probably lost its core.
constexpr auto longest_spin = std::chrono::milliseconds(1);
constexpr auto nap = std::chrono::microseconds(20);

}  // namespace

Team::Team(int threads, int worker_limit) : threads_(threads), worker_limit_(worker_limit) {
  workers_.reserve(threads - 1);
}

void Team::disband() {
  for (Worker* worker : workers_) worker->give_back();
  workers_.clear();
  TaskBoard* board = std::exchange(board_, nullptr);
  if (board && !board->is_used_up()) board->give_back();
}

int Team::recruit(int wanted) {
  if (board_ && board_->is_used_up()) disband();
  if (!board_) board_ = &TaskBoard::borrow(threads_);
  for (Worker* worker = nullptr; std::ssize(workers_) + 1 < wanted;) {
    worker = Worker::borrow(worker_limit_, worker);
    if (!worker) break;
    workers_.push_back(worker);
    worker->sit_at(board_->seat(static_cast<int>(workers_.size())));
  }
  return std::min(wanted, static_cast<int>(workers_.size()) + 1);
}

KernelStatus Team::run(const KernelCall& call) {
  if (call.tasks <= 0) return KernelStatus::Ok;
  int threads = static_cast<int>(std::min<int64_t>({call.tasks, call.most_threads, threads_}));
  if (threads > 1) threads = recruit(threads);
  if (threads == 1) {
    call.start_scratch(0);
    return call.run(0, call.tasks, 0);
  }
  TaskBoard::Member caller = board_->post(call, threads);
  Worker::wake_children(*board_, caller);
  finish(caller);
  return board_->status();
}

void Team::finish(TaskBoard::Member& caller) {
  auto victims = TaskBoard::Victims::Few;
  const auto is_finished = [&] {
    if (board_->is_finished()) return true;
    return board_->work(caller, victims) && board_->is_finished();
  };
  if (spin(is_finished)) return;
  victims = TaskBoard::Victims::All;  // A share may have no running worker that looks at it.
  if (spin_for(longest_spin, is_finished)) return;
  // Only an idle core takes over a thread that is queued at another, so yielding isn't enough.
  while (!is_finished()) std::this_thread::sleep_for(nap);
}

}  // namespace gw
