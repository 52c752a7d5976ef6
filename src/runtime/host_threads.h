// Shares the rows of one of the runtime's own routines between a run's threads.
#pragma once

#include <cstdint>
#include <functional>

namespace gw {

class Team;

class HostThreads {
 public:
  // The calling thread alone.
  HostThreads() = default;
  HostThreads(Team& team, int count) : team_(&team), count_(count) {}

  int count() const { return count_; }

  // Covers the rows with calls of `work(begin, end, thread)`, on as many threads as the time that
  // one would take is worth. Throws what `work` threw.
  template <typename Function>
  void share(int64_t rows, double nanoseconds, const Function& work) const {
    run(rows, nanoseconds, std::cref(work));
  }

 private:
  using Work = std::function<void(int64_t begin, int64_t end, int thread)>;

  void run(int64_t rows, double nanoseconds, const Work& work) const;

  Team* team_ = nullptr;
  int count_ = 1;
};

}  // namespace gw
