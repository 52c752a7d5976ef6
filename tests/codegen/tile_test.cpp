// How products are cut into tiles and blocks.
#include "codegen/cpu/tile.h"

#include <gtest/gtest.h>

#include "codegen/cpu/frame.h"

namespace gw::codegen {
namespace {

TEST(Tiling, LeavesNoThreadOfAPairWithoutAPanel) {
  const Target target = find_target("x86-64-v4");
  const auto width = [&](int64_t columns, int64_t blocks) {
    return choose_tiling(target, DType::F32, columns, blocks).panel_width();
  };
  EXPECT_EQ(width(32, 1), 16);
  EXPECT_EQ(width(32, 2), 32);
  EXPECT_EQ(width(320, 1), 80);
}

TEST(Blocks, ComeInPairsIfThereAreSeveral) {
  EXPECT_EQ(shared_block(32, 32), 32);
  EXPECT_EQ(shared_block(49, 32), 25);
  EXPECT_EQ(shared_block(81, 32), 21);
}

}  // namespace
}  // namespace gw::codegen
