#include "runtime/arena.h"

#include <gtest/gtest.h>

#include <random>

namespace gw {
namespace {

Plan plan_of(const std::vector<Size>& bytes, const std::vector<std::vector<int>>& launches) {
  Plan plan;
  for (const Size& size : bytes) plan.buffers.push_back({Buffer::Kind::Temporary, 0, size});
  for (const std::vector<int>& buffers : launches) plan.launches.push_back({.buffers = buffers});
  return plan;
}

ArenaLayout layout_of(const Plan& plan, const Bindings& bindings) {
  return plan_arena(plan, phases_of(plan).front(), bindings);
}

TEST(Arena, AChainNeedsTwoBuffers) {
  const Size n = Size::symbol("n");
  Plan plan = plan_of({n, n, n, n}, {{0}, {0, 1}, {1, 2}, {2, 3}});
  plan.launches[1].scratch_bytes = n + 30;
  const ArenaLayout layout = layout_of(plan, {{"n", 100}});
  EXPECT_EQ(layout.bytes, 256);
  EXPECT_EQ(layout.scratch_bytes, 192);
}

TEST(Arena, ReusesWhatWasFreedLast) {
  const ArenaLayout layout = layout_of(plan_of({64, 64, 64, 64}, {{0, 1, 2}, {2}, {1, 3}}), {});
  EXPECT_EQ(layout.offsets[3], layout.offsets[2]);
}

TEST(Arena, LiveBuffersNeverOverlap) {
  std::mt19937 random(1);
  constexpr int count = 30;
  for (int trial = 0; trial < 100; ++trial) {
    std::vector<Size> bytes;
    std::vector<std::pair<size_t, size_t>> lives;
    std::vector<std::vector<int>> launches(20);
    for (int buffer = 0; buffer < count; ++buffer) {
      bytes.emplace_back(random() % 8 * 50);
      const size_t first = random() % 15;
      lives.emplace_back(first, first + random() % 6);
      launches[first].push_back(buffer);
      launches[lives.back().second].push_back(buffer);
    }
    const ArenaLayout layout = layout_of(plan_of(bytes, launches), {});
    const auto end = [&](int buffer) { return layout.offsets[buffer] + bytes[buffer].constant(); };
    for (int a = 0; a < count; ++a) {
      ASSERT_EQ(layout.offsets[a] % 64, 0);
      ASSERT_LE(end(a), layout.bytes);
      for (int b = 0; b < a; ++b) {
        if (lives[a].second < lives[b].first || lives[b].second < lives[a].first) continue;
        ASSERT_TRUE(end(a) <= layout.offsets[b] || end(b) <= layout.offsets[a]);
      }
    }
  }
}

}  // namespace
}  // namespace gw
