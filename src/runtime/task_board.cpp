#include "runtime/task_board.h"

#include <algorithm>
#include <utility>

namespace gw {
namespace {

// The list only grows, and takes no lock that a fork could leave held.
std::atomic<TaskBoard*> newest_board = nullptr;

int64_t tasks_per_unit(int64_t tasks) {
  return (tasks - 1) / std::numeric_limits<uint16_t>::max() + 1;
}

uint16_t start_of_share(TaskBoard::Notice notice, int slot) {
  return notice.units * slot / notice.threads;
}

}  // namespace

TaskBoard::TaskBoard(int slots)
    : shares_(slots), groups_((slots - 1) / group_slots + 1), seats_(slots) {
  for (int slot = 0; slot < slots; ++slot) {
    seats_[slot].board = this;
    seats_[slot].slot = slot;
  }
}

TaskBoard& TaskBoard::borrow(int slots) {
  for (TaskBoard* board = newest_board; board; board = board->next_) {
    if (std::ssize(board->seats_) >= slots && !board->borrowed_.load(std::memory_order_relaxed) &&
        !board->borrowed_.exchange(true))
      return *board;
  }
  auto* board = new TaskBoard(slots);
  while (!newest_board.compare_exchange_weak(board->next_, board)) {
  }
  return *board;
}

TaskBoard::Member TaskBoard::post(const KernelCall& call, int threads) {
  const int64_t grain = tasks_per_unit(call.tasks);
  const int64_t units = grain == 1 ? call.tasks : (call.tasks - 1) / grain + 1;
  const Notice notice{.launch = ++launches_,
                      .units = static_cast<uint16_t>(units),
                      .threads = static_cast<uint16_t>(threads),
                      .chunk_halvings = static_cast<uint16_t>(call.chunk_halvings)};
  if (status() != KernelStatus::Ok) status_ = KernelStatus::Ok;
  posted_groups_ = (threads - 1) / group_slots + 1;
  callers_units_ = 0;
  units_at_finish_ = workers_units() + units;
  // The first group's is last and sequentially consistent, so that the stores overlap, and yet all
  // are seen before the caller looks for sleeping workers.
  for (int group = posted_groups_ - 1; group > 0; --group) {
    groups_[group].call = call;
    groups_[group].notice.store(notice, std::memory_order_release);
  }
  groups_[0].call = call;
  groups_[0].notice = notice;
  return {.slot = 0, .notice = notice};
}

uint64_t TaskBoard::workers_units() const {
  uint64_t units = 0;
  for (int group = 0; group < posted_groups_; ++group)
    units += groups_[group].finished_units.load(std::memory_order_acquire);
  return units;
}

// `cut` moves an end of what is left of the share, and returns the part that it has cut off.
template <typename Cut>
bool TaskBoard::claim(int slot, Notice notice, const Cut& cut, Range& claimed) {
  std::atomic<Range>& share = shares_[slot].left;
  for (Range seen = share; seen.launch <= notice.launch;) {
    Range left = seen;
    if (seen.launch < notice.launch)
      left = {notice.launch, start_of_share(notice, slot), start_of_share(notice, slot + 1)};
    if (left.begin == left.end) break;
    claimed = cut(left);
    if (share.compare_exchange_weak(seen, left)) return true;
  }
  return false;
}

TaskBoard::Range TaskBoard::cut_chunk(Range& left, Notice notice) {
  int units = (left.end - left.begin + 1) / 2;
  if (notice.chunk_halvings > 0)
    units = std::min(units, (notice.units - 1) / (2 * notice.threads << notice.chunk_halvings) + 1);
  const uint16_t begin = std::exchange(left.begin, left.begin + units);
  return {left.launch, begin, left.begin};
}

bool TaskBoard::claim_own(const Member& member, Range& chunk) {
  const auto front = [&](Range& left) { return cut_chunk(left, member.notice); };
  return claim(member.slot, member.notice, front, chunk);
}

// What a thief doesn't run at once becomes its share, from which it can be stolen again. That is
// how work reaches the threads that don't look at the first victim.
bool TaskBoard::steal(const Member& member, Victims victims, Range& chunk) {
  const auto back_half = [](Range& left) {
    const uint16_t end = std::exchange(left.end, left.begin + (left.end - left.begin) / 2);
    return Range{left.launch, left.end, end};
  };
  const int threads = member.notice.threads;
  for (int distance = 1; distance < threads; distance += victims == Victims::Few ? distance : 1) {
    const int victim = member.slot + distance;
    Range stolen{};
    if (!claim(victim < threads ? victim : victim - threads, member.notice, back_half, stolen))
      continue;
    chunk = cut_chunk(stolen, member.notice);
    if (stolen.begin < stolen.end)
      shares_[member.slot].left.store(stolen, std::memory_order_release);
    return true;
  }
  return false;
}

void TaskBoard::run(Member& member, Range chunk) {
  const KernelCall& call = groups_[member.slot / group_slots].call;
  if (!std::exchange(member.has_started, true)) call.start_scratch(member.slot);
  const int64_t grain = tasks_per_unit(call.tasks);
  const int64_t end = chunk.end == member.notice.units ? call.tasks : chunk.end * grain;
  const KernelStatus status = call.run(chunk.begin * grain, end, member.slot);
  if (status != KernelStatus::Ok) status_ = status;
}

bool TaskBoard::work(Member& member, Victims victims) {
  Range chunk{};
  if (!claim_own(member, chunk) && !steal(member, victims, chunk)) return false;
  do {
    uint64_t units = 0;
    do {
      run(member, chunk);
      units += chunk.end - chunk.begin;
    } while (claim_own(member, chunk));
    // This comes before looking further, so that nobody waits for a thread that is only looking.
    if (member.slot == 0) {
      callers_units_ += units;
    } else {
      groups_[member.slot / group_slots].finished_units.fetch_add(units, std::memory_order_release);
    }
  } while (steal(member, victims, chunk));
  return true;
}

}  // namespace gw
