// One thread plays every slot here, so each order of events is exact.
#include "runtime/task_board.h"

#include <gmock/gmock.h>

namespace gw {
namespace {

using testing::ElementsAre;
using testing::Pair;
using Member = TaskBoard::Member;
using enum TaskBoard::Victims;

class Board : public testing::Test {
 protected:
  Member post(int64_t tasks, int threads, int chunk_halvings = 0) {
    const KernelFunction kernel = [](void* const* buffers, const int64_t*, int64_t begin,
                                     int64_t end, void*) {
      static_cast<Board*>(buffers[0])->ranges.emplace_back(begin, end);
      return 0;
    };
    ranges.clear();
    return board.post(
        {.function = kernel, .buffers = &buffer, .tasks = tasks, .chunk_halvings = chunk_halvings},
        threads);
  }
  Member join(int slot) { return {slot, board.notice(slot)}; }

  // It is larger than any team's and is never given back, so no real worker sits at it.
  static inline TaskBoard& board = TaskBoard::borrow(100);
  void* buffer = this;
  std::vector<std::pair<int64_t, int64_t>> ranges;
};

TEST_F(Board, AThreadTakesItsOwnShareInShrinkingChunksAndThenStealsFromTheBack) {
  Member caller = post(12, 2);
  board.work(caller, Few);
  EXPECT_THAT(ranges, ElementsAre(Pair(0, 3), Pair(3, 5), Pair(5, 6), Pair(9, 11), Pair(11, 12),
                                  Pair(7, 8), Pair(8, 9), Pair(6, 7)));
}

TEST_F(Board, ALongKernelIsClaimedInSmallerChunks) {
  Member caller = post(160, 2, 2);
  board.work(caller, Few);
  EXPECT_TRUE(board.is_finished());
  EXPECT_THAT(ranges[0], Pair(0, 10));
  for (const auto& [begin, end] : ranges) EXPECT_LE(end - begin, 10);
}

TEST_F(Board, AWorkerLooksAtFewSharesAndTheCallerCanLookAtAll) {
  Member caller = post(64, 64);
  Member worker = join(40);
  board.work(worker, Few);
  EXPECT_THAT(ranges, ElementsAre(Pair(40, 41), Pair(41, 42), Pair(42, 43), Pair(44, 45),
                                  Pair(48, 49), Pair(56, 57), Pair(8, 9)));
  EXPECT_FALSE(board.is_finished());
  board.work(caller, All);
  EXPECT_TRUE(board.is_finished());
  EXPECT_EQ(ranges.size(), 64);
}

TEST_F(Board, AWorkerThatHasClaimedNothingDelaysNoLaunchAndHarmsNoLaterOne) {
  Member caller = post(100, 20);
  Member late = join(17);
  board.work(caller, All);
  EXPECT_TRUE(board.is_finished());
  for (const int threads : {2, 20, 64, 3}) {
    caller = post(500, threads);
    EXPECT_FALSE(board.work(late, All));
    board.work(caller, All);
    EXPECT_TRUE(board.is_finished());
    EXPECT_FALSE(board.work(late, All));
  }
}

}  // namespace
}  // namespace gw
