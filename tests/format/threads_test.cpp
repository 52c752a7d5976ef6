#include "format/threads.h"

#include <gtest/gtest.h>

namespace gw {
namespace {

TEST(Threads, FollowALaunchsWork) {
  const Size n = Size::symbol("n");
  const Launch product{.flops = 2 * n * n * n, .bytes = 12 * n * n};
  const auto threads = [&](int64_t size, int most) {
    return threads_for(product, {{"n", size}}, most);
  };
  EXPECT_EQ(threads(8, 1), 1);
  EXPECT_EQ(threads(0, 64), 2);
  EXPECT_EQ(threads(8, 64), 2);
  EXPECT_EQ(threads(100, 64), 17);
  EXPECT_EQ(threads(100, 8), 8);
  EXPECT_EQ(threads(512, 64), 64);
  EXPECT_EQ(threads(int64_t{1} << 22, 64), 64);  // Its flops overflow.
  EXPECT_EQ(threads_for({.bytes = 640'000}, {}, 64), 10);
}

}  // namespace
}  // namespace gw
