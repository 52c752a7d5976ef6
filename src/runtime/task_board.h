// Where the threads of a launch claim its tasks, and count those that they have finished.
#pragma once

#include <algorithm>
#include <atomic>
#include <cstddef>
#include <cstdint>
#include <limits>
#include <optional>
#include <vector>

#include "format/pages.h"
#include "format/plan.h"
#include "runtime/float_mode.h"

namespace gw {

// Keeps what different threads write apart. Many CPUs fetch cache lines in pairs.
constexpr size_t false_sharing_bytes = 2 * cache_line_bytes;

struct KernelCall {
  KernelFunction function;
  void* const* buffers;
  const int64_t* sizes;
  int64_t tasks;
  std::byte* scratch;  // Thread i's starts at i * scratch_stride.
  size_t scratch_stride;
  int most_threads = std::numeric_limits<int>::max();
  // A thread claims at most half of a share at a time, halved again so many times, from 0 to 3.
  int chunk_halvings : 8 = 0;  // A call and its notice share one cache line.
  bool flushes_subnormals = false;

  void start_scratch(int slot) const {
    if (scratch_stride > 0)
      std::fill_n(scratch + slot * scratch_stride, sizeof(int64_t), std::byte{0});
  }
  KernelStatus run(int64_t begin, int64_t end, int slot) const {
    // Only for the call, as a worker may go on to serve another program.
    std::optional<KernelFloatMode> mode;
    if (flushes_subnormals) mode.emplace(/*flushes_subnormals=*/true);
    return KernelStatus{function(buffers, sizes, begin, end, scratch + slot * scratch_stride)};
  }
};

class Worker;

// Each thread has a slot, and with it a contiguous share of the tasks, the caller always the first,
// so that consecutive kernels find their data in the same core's cache. A thread claims half of
// what is left of its share at a time, and then steals from the back of others'.
//
// A launch ends when its tasks have, whatever its threads are doing. So a thread may look for work
// any time later, and two things make that harmless: each share bears the number of its launch, and
// a board is never freed, but passes from one caller to the next.
class TaskBoard {
 public:
  // All that a thread needs to claim tasks, in one atomic word. A unit is one task, or a few where
  // there are too many to count in 16 bits.
  struct alignas(uint64_t) Notice {
    uint32_t launch = 0;
    uint16_t units = 0;
    uint16_t threads : 14 = 0;
    uint16_t chunk_halvings : 2 = 0;
  };
  // What one thread keeps during one launch.
  struct Member {
    int slot = 0;
    Notice notice;
    bool has_started = false;
  };
  struct Seat {
    TaskBoard* board = nullptr;
    int slot = 0;
    std::atomic<Worker*> worker = nullptr;  // It changes only between launches.
  };
  // Whose shares a thread steals from: those 1, 2, 4, 8... slots after its own, or all.
  enum class Victims : uint8_t { Few, All };

  // A board for the caller alone, with at least so many slots.
  static TaskBoard& borrow(int slots);
  void give_back() { borrowed_.store(false, std::memory_order_release); }
  // Launch numbers must not repeat, so a board that has used them all is dropped, not given back.
  bool is_used_up() const { return launches_ == std::numeric_limits<uint32_t>::max(); }

  // For the caller, which has slot 0. No more threads than tasks, and one launch at a time.
  Member post(const KernelCall& call, int threads);
  bool is_finished() const { return callers_units_ + workers_units() == units_at_finish_; }
  KernelStatus status() const { return status_.load(std::memory_order_relaxed); }

  Seat& seat(int slot) { return seats_[slot]; }
  // The last that was posted near a slot. Its launch may have ended, or be for fewer threads.
  Notice notice(int slot) const { return groups_[slot / group_slots].notice; }
  // Runs tasks until it finds no more. Returns whether it found any.
  bool work(Member& member, Victims victims);

 private:
  // So many slots read one notice and add to one counter, which bounds the contention for each.
  static constexpr int group_slots = 8;

  struct alignas(uint64_t) Range {
    uint32_t launch;
    uint16_t begin;
    uint16_t end;
  };
  // One that bears an earlier launch's number is still whole, so posting needn't write to any.
  struct alignas(false_sharing_bytes) Share {
    std::atomic<Range> left;
  };
  struct Group {
    alignas(false_sharing_bytes) std::atomic<Notice> notice;
    KernelCall call{};  // Only a thread that holds a claim may read it.
    alignas(false_sharing_bytes) std::atomic<uint64_t> finished_units = 0;  // Of all launches.
  };

  explicit TaskBoard(int slots);

  static Range cut_chunk(Range& left, Notice notice);
  uint64_t workers_units() const;
  template <typename Cut>
  bool claim(int slot, Notice notice, const Cut& cut, Range& claimed);
  bool claim_own(const Member& member, Range& chunk);
  bool steal(const Member& member, Victims victims, Range& chunk);
  void run(Member& member, Range chunk);

  std::vector<Share> shares_;
  std::vector<Group> groups_;
  std::vector<Seat> seats_;
  TaskBoard* next_ = nullptr;
  std::atomic<KernelStatus> status_ = KernelStatus::Ok;

  // Workers read none of these.
  alignas(false_sharing_bytes) std::atomic<bool> borrowed_ = true;
  uint32_t launches_ = 0;
  int posted_groups_ = 0;
  uint64_t callers_units_ = 0;
  uint64_t units_at_finish_ = 0;
};

}  // namespace gw
