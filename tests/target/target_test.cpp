#include "target/target.h"

#include <gmock/gmock.h>

#include "base/error.h"

namespace gw {
namespace {

TEST(Target, EachLevelOfX86AddsToTheOneBefore) {
  Target before = find_target("x86-64");
  for (const char* name : {"x86-64-v2", "x86-64-v3", "x86-64-v4"}) {
    const Target target = find_target(name);
    EXPECT_THAT(target.features, testing::IsSupersetOf(before.features));
    EXPECT_GT(target.features.size(), before.features.size());
    before = target;
  }
}

TEST(Target, NarrowTypesGoInStepWithFloat32) {
  const Target target = find_target("x86-64-v3");
  EXPECT_EQ(target.lanes(DType::F32), 8);
  EXPECT_EQ(target.lanes(DType::U8), 8);
  EXPECT_EQ(target.lanes(DType::F64), 4);
}

TEST(Target, NativeIsANamedArchitectureTunedForThisMachine) {
  const Target native = find_target("native");
  const Target named = find_target(native.name);
  EXPECT_EQ(native.features, named.features);
  EXPECT_TRUE(native.tune_for_host);
  EXPECT_FALSE(named.tune_for_host);
}

TEST(Target, UnderALimitNativeIsNotTunedForThisMachine) {
  setenv("GRAPHWELD_MAX_ARCH", find_target("native").name.c_str(), 1);
  const Target native = find_target("native");
  unsetenv("GRAPHWELD_MAX_ARCH");
  EXPECT_FALSE(native.tune_for_host);
  EXPECT_EQ(native.core_cache_bytes, find_target(native.name).core_cache_bytes);
}

TEST(Target, AnUnknownNameListsTheKnownOnes) {
  EXPECT_THAT(
      [] { find_target("z80"); },
      testing::ThrowsMessage<Error>(testing::HasSubstr("'z80': expected one of native, x86-64")));
}

}  // namespace
}  // namespace gw
