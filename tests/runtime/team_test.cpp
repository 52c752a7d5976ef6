#include "runtime/team.h"

#include <gmock/gmock.h>
#include <unistd.h>

#include <algorithm>
#include <csignal>
#include <filesystem>
#include <fstream>
#include <latch>
#include <map>
#include <mutex>
#include <numeric>
#include <thread>

namespace gw {
namespace {

using Ranges = std::vector<std::pair<int64_t, int64_t>>;
using Body = std::function<void(int64_t begin, int64_t end)>;

// The ranges that the kernel was called on, in order of their tasks.
Ranges ranges_of(
    Team& team, int64_t tasks, const Body& body = [](int64_t, int64_t) {}, int most_threads = 64) {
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
  EXPECT_EQ(team.run({kernel, &buffer, nullptr, tasks, nullptr, 0, most_threads}),
            KernelStatus::Ok);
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

// It ends only if so many threads take part.
void meet(Team& team, int threads) {
  std::latch everyone(threads);
  ranges_of(team, threads, [&](int64_t, int64_t) { everyone.arrive_and_wait(); });
}

// Waits until all workers sleep. Returns how often each has gone to sleep, by its thread's id.
std::map<pid_t, std::string> sleeps_of_workers() {
  std::map<pid_t, std::string> sleeps;
  for (const auto& thread : std::filesystem::directory_iterator("/proc/self/task")) {
    const auto status = [&](std::string_view field) {
      std::ifstream file(thread.path() / "status");
      std::string word;
      while (file >> word && word != field) {
      }
      file >> word;
      return word;
    };
    if (status("Name:") != "graphweld") continue;
    while (status("State:") != "S") std::this_thread::sleep_for(std::chrono::milliseconds(1));
    sleeps[std::stoi(thread.path().filename())] = status("voluntary_ctxt_switches:");
  }
  return sleeps;
}

// A worker that is still awake may yet wake another.
std::map<pid_t, std::string> settled_sleeps_of_workers() {
  std::map<pid_t, std::string> sleeps = sleeps_of_workers();
  while (true) {
    const auto earlier = std::exchange(sleeps, sleeps_of_workers());
    if (earlier == sleeps) return sleeps;
  }
}

TEST(Team, RunsEveryTaskOnce) {
  for (const int threads : {1, 2, 3, 8, 64}) {
    Team team(threads, 63);
    for (int64_t tasks = 0; tasks < 600; tasks += threads == 64 ? 7 : 1) {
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

TEST(Team, EachThreadHasScratchThatStartsAsZeroAndLastsForTheLaunch) {
  constexpr int threads = 64;
  // A thread's first word counts its tasks.
  const KernelFunction count = [](void* const*, const int64_t*, int64_t begin, int64_t end,
                                  void* scratch) {
    *static_cast<int64_t*>(scratch) += end - begin;
    std::this_thread::yield();
    return 0;
  };
  Team team(threads, threads - 1);
  for (int64_t tasks = 1; tasks < 3000; tasks *= 3) {
    std::vector<int64_t> words(threads, -1);
    team.run({count, nullptr, nullptr, tasks, reinterpret_cast<std::byte*>(words.data()), 8});
    std::erase(words, -1);
    EXPECT_EQ(std::accumulate(words.begin(), words.end(), int64_t{0}), tasks);
  }
}

TEST(Team, ASmallKernelWakesFewWorkersAndALargeOneAll) {
  Team team(64, 63);
  meet(team, 64);
  const auto before = settled_sleeps_of_workers();
  ASSERT_EQ(before.size(), 63);
  EXPECT_TRUE(cover_once(ranges_of(team, 1000, [](int64_t, int64_t) {}, 3), 1000));
  const auto has_woken = [&](const auto& worker) {
    return worker.second != before.at(worker.first);
  };
  EXPECT_EQ(std::ranges::count_if(settled_sleeps_of_workers(), has_woken), 2);
  meet(team, 64);
}

std::atomic<int> paused_workers = 0;
std::atomic<bool> may_resume = false;

TEST(Team, PausedWorkersHoldUpNoLaunchAndComeBackAfterTheirTeamHasGone) {
  {
    Team team(64, 63);
    meet(team, 64);
    may_resume = false;
    std::signal(SIGUSR1, [](int) {
      ++paused_workers;
      while (!may_resume) usleep(10'000);
    });
    const auto workers = settled_sleeps_of_workers();
    for (const auto& [id, sleeps] : workers) tgkill(getpid(), id, SIGUSR1);
    while (paused_workers < workers.size()) std::this_thread::yield();
    for (const int64_t tasks : {2, 64, 1000})
      EXPECT_TRUE(cover_once(ranges_of(team, tasks), tasks));
  }
  paused_workers = 0;
  may_resume = true;
  Team next(64, 63);
  meet(next, 64);
  std::signal(SIGUSR1, SIG_DFL);
}

TEST(Team, WorkersMoveBetweenCallers) {
  std::vector<std::jthread> callers;
  for (const int threads : {2, 5, 20, 64}) {
    callers.emplace_back([threads] {
      for (int64_t tasks = 1; tasks < 100; ++tasks) {
        Team team(threads, 63);
        EXPECT_TRUE(cover_once(ranges_of(team, tasks), tasks));
      }
    });
  }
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
