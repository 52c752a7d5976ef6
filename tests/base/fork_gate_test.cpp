#include "base/fork_gate.h"

#include <gmock/gmock.h>
#include <sys/wait.h>
#include <unistd.h>

#include <atomic>
#include <thread>

namespace gw {
namespace {

// The exit status of a child, which also takes the gate.
int in_child(const std::function<int()>& status) {
  const pid_t child = fork();
  if (child == 0) {
    const DelayForks delay;
    _exit(status());
  }
  int result = -1;
  waitpid(child, &result, 0);
  return WIFEXITED(result) ? WEXITSTATUS(result) : -1;
}

TEST(ForkGate, AForkWaitsForTheOutermostScope) {
  std::atomic<int> stage = 0;
  const std::jthread other([&] {
    const DelayForks outer;
    {
      const DelayForks inner;
    }
    stage = 1;
    std::this_thread::sleep_for(std::chrono::milliseconds(50));
    stage = 2;
  });
  while (stage == 0) std::this_thread::yield();
  EXPECT_EQ(in_child([&] { return stage.load(); }), 2);
}

TEST(ForkGate, NestedScopesCanBeSuspended) {
  const DelayForks outer;
  const DelayForks inner;
  const AllowForks meanwhile;
  EXPECT_EQ(in_child([] { return 7; }), 7);
}

}  // namespace
}  // namespace gw
