#include "runtime/team.h"

#include <gmock/gmock.h>

#include <algorithm>
#include <mutex>
#include <thread>

namespace gw {
namespace {

using Ranges = std::vector<std::pair<int64_t, int64_t>>;
using Body = std::function<void(int64_t begin, int64_t end)>;

// The ranges that the kernel was called on, in order of their tasks.
Ranges ranges_of(Team& team, int64_t tasks, const Body& body = [](int64_t, int64_t) {}) {
  std::mutex mutex;
  Ranges ranges;
  Body recording = [&](int64_t begin, int64_t end) {
    body(begin, end);
    const std::scoped_lock lock(mutex);
    ranges.emplace_back(begin, end);
  };
  const KernelFunction kernel = [](void* const* buffers, const int64_t*, int64_t begin, int64_t end,
                                   void*) {
    (*static_cast<Body*>(buffers[0]))(begin, end);
    return 0;
  };
  void* const buffer = &recording;
  EXPECT_EQ(team.run({kernel, &buffer, nullptr, tasks}), KernelStatus::Ok);
  std::ranges::sort(ranges);
  return ranges;
}

bool cover_once(const Ranges& ranges, int64_t tasks) {
  int64_t next = 0;
  for (const auto& [begin, end] : ranges) {
    if (begin != next || end <= begin) return false;
    next = end;
  }
  return next == tasks;
}

TEST(Team, RunsEveryTaskOnce) {
  for (const int threads : {1, 2, 3, 8}) {
    Team team(threads, 8);
    for (int64_t tasks = 0; tasks < 600; ++tasks) {
      ASSERT_TRUE(cover_once(ranges_of(team, tasks), tasks)) << threads << " threads, " << tasks;
    }
    const int64_t huge = (int64_t{1} << 40) + 12345;
    EXPECT_TRUE(cover_once(ranges_of(team, huge), huge));
  }
}

TEST(Team, OthersFinishAStalledThreadsShare) {
  Team team(2, 8);
  std::atomic<int64_t> started = 0;
  const Ranges ranges = ranges_of(team, 1000, [&](int64_t begin, int64_t end) {
    started += end - begin;
    while (begin == 0 && started < 1000) std::this_thread::yield();
  });
  EXPECT_TRUE(cover_once(ranges, 1000));
  EXPECT_LE(ranges[0].second, 250);
}

TEST(Team, ACallerWorksAloneWhileAllWorkersAreBusy) {
  Team greedy(64, 8);
  ranges_of(greedy, 64);
  Team late(2, 8);
  EXPECT_EQ(ranges_of(late, 100), (Ranges{{0, 100}}));
  greedy.disband();
  EXPECT_GT(ranges_of(late, 100).size(), 1);
}

}  // namespace
}  // namespace gw
