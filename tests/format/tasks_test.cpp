// How a grid's cells are grouped for a number of threads.
#include "format/tasks.h"

#include <gmock/gmock.h>

#include "base/error.h"

namespace gw {
namespace {

// 196 rows of a product with two panels.
constexpr GridSizes narrow{.cells = 196,
                           .least_blocks = 2,
                           .most_blocks = 32,
                           .panels = 2,
                           .tasks_for_each_block = 2,
                           .task_cost = 1};

TEST(Blocks, GrowWithTheThreadsUpToTheFinestCut) {
  EXPECT_EQ(choose_blocks(narrow, 1).count, 2);
  EXPECT_EQ(choose_blocks(narrow, 2).count, 2);
  EXPECT_EQ(choose_blocks(narrow, 16).count, 8);
  EXPECT_THAT(choose_blocks(narrow, 64).count, testing::AllOf(testing::Ge(28), testing::Le(32)));
  EXPECT_LE(choose_blocks(narrow, 1024).count, 32);
}

TEST(Blocks, StayWholeWhereThePanelsFeedTheThreads) {
  EXPECT_EQ(choose_blocks({49, 1, 16, 128, 128, 3, 0}, 16).count, 1);
}

TEST(Blocks, AreCutSoThatThreadsDontPrepareTheSameOne) {
  EXPECT_EQ(choose_blocks({96, 1, 16, 2, 2, 1, 0}, 2).count, 1);
  EXPECT_EQ(choose_blocks({96, 1, 16, 2, 2, 1, 1}, 2).count, 2);
}

TEST(LaunchArguments, EndWithTheBlocksOfAGrid) {
  const Size n = Size::symbol("n");
  Launch launch{.sizes = {n}, .tasks = 2};
  EXPECT_THAT(arguments_for(launch, {{"n", 196}}, 16),
              testing::FieldsAre(testing::ElementsAre(196), 2));
  launch.grid = {n, 2, 32, 2, 1};
  EXPECT_THAT(arguments_for(launch, {{"n", 196}}, 16),
              testing::FieldsAre(testing::ElementsAre(196, 8), 16));
  EXPECT_THROW(arguments_for(launch, {{"n", 5}}, 16), Error);
  launch.grid = {n, 1, 1, 2, 1};
  EXPECT_EQ(arguments_for(launch, {{"n", 0}}, 16).tasks, 0);
}

}  // namespace
}  // namespace gw
