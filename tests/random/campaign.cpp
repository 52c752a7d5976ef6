#include "tests/random/campaign.h"

#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <atomic>
#include <cstdio>
#include <cstring>

#include "base/error.h"
#include "tests/random/shrink.h"

namespace gw::random {
namespace {

constexpr unsigned seconds_for_a_hang = 600;
constexpr uint64_t seeds_between_reports = 500;

// An object that child processes share with their parent.
template <typename Object>
std::shared_ptr<Object> shared_object() {
  void* memory =
      mmap(nullptr, sizeof(Object), PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
  ensure(memory != MAP_FAILED, "can't map shared memory");
  return {new (memory) Object(), [](Object* object) { munmap(object, sizeof(Object)); }};
}

pid_t start_child(const std::function<void()>& work) {
  std::fflush(stdout);
  const pid_t child = fork();
  ensure(child >= 0, "can't start a process");
  if (child > 0) return child;
  // An exception must not unwind into the copy of the parent's callers.
  [&]() noexcept { work(); }();
  std::fflush(stdout);
  _exit(0);
}

// The signal that killed the child, or 0.
int wait_for(pid_t child) {
  int status = 0;
  ensure(waitpid(child, &status, 0) == child, "can't wait for a process");
  return WIFSIGNALED(status) ? WTERMSIG(status) : 0;
}

// Empty if there is no fault, or if the trial isn't valid.
std::string isolated_fault(const Trial& trial) {
  const auto message = shared_object<std::array<char, 1024>>();
  const int signal = wait_for(start_child([&] {
    alarm(seconds_for_a_hang);
    try {
      Tally ignored;
      find_fault(trial, ignored).value_or("").copy(message->data(), message->size() - 1);
    } catch (const Error&) {
      message->front() = 0;
    }
  }));
  return signal != 0 ? strsignal(signal) : message->data();
}

void report(uint64_t seed) {
  const Trial small =
      shrink(random_trial(seed), [](const Trial& trial) { return !isolated_fault(trial).empty(); });
  const std::string fault = isolated_fault(small);
  fmt::print("seed {}: {}\n{}\n", seed,
             fault.empty() ? "the reference refused it, or the fault didn't recur" : fault,
             to_text(small));
}

struct Board {
  std::atomic<uint64_t> taken;
  std::atomic<uint64_t> passed;
  std::atomic<double> outputs;
  std::atomic<double> tight_outputs;
};

// One child takes seeds until one fails. Then that is shrunk, and a new child goes on.
void run_job(uint64_t first, uint64_t count, Board& board) {
  const auto current = shared_object<uint64_t>();
  while (true) {
    wait_for(start_child([&] {
      while ((*current = board.taken++) < count) {
        alarm(seconds_for_a_hang);
        Tally tally;
        if (find_fault(random_trial(first + *current), tally)) return;
        board.outputs += tally.outputs;
        board.tight_outputs += tally.tight_outputs;
        if (const uint64_t passed = ++board.passed; passed % seeds_between_reports == 0) {
          fmt::print(stderr, "{} of {} graphs have passed\n", passed, count);
        }
      }
    }));
    if (*current >= count) return;
    report(first + *current);
  }
}

}  // namespace

Outcome run_campaign(uint64_t first, uint64_t count, int jobs) {
  const auto board = shared_object<Board>();
  std::vector<pid_t> children(jobs);
  for (pid_t& child : children) child = start_child([&] { run_job(first, count, *board); });
  for (const pid_t child : children) wait_for(child);
  return {board->passed, {board->outputs, board->tight_outputs}};
}

}  // namespace gw::random
