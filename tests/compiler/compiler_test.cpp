#include "compiler/compiler.h"

#include <set>

#include "format/writer.h"
#include "tests/support/compiled.h"

namespace gw {
namespace {

// Layers that differ only in their weights, and then a narrower one.
std::string layers(int count) {
  std::string text = "x0 = input f32[n, 24]\n";
  for (int layer = 0; layer <= count; ++layer) {
    text += fmt::format(R"(
      w{0} = constant f32[24, {2}] random {0}
      p{0} = matmul x{0} w{0}
      s{0} = mul p{0} 0.25
      x{1} = tanh s{0}
    )",
                        layer, layer + 1, layer < count ? 24 : 5);
  }
  return text + fmt::format("return x{}", count + 1);
}

TEST(Compiler, EqualKernelsCompileOnce) {
  const Compiled compiled(layers(6));
  std::set<std::string> functions;
  for (const Launch& launch : compiled.plan().launches) functions.insert(launch.function);
  EXPECT_EQ(compiled.plan().launches.size(), 7);
  EXPECT_EQ(functions.size(), 2);
  EXPECT_EQ(compiled.package().code.size(), Compiled(layers(1)).package().code.size());
  compiled.expect_values(compiled.inputs({{"n", 9}}));
}

TEST(Compiler, CompilingTwiceGivesTheSameBytes) {
  const Pages first = write_weld(Compiled(layers(3)).package());
  const Pages second = write_weld(Compiled(layers(3)).package());
  EXPECT_TRUE(std::ranges::equal(first.bytes(), second.bytes()));
}

// No machine could hold these tensors, or unroll their loops.
TEST(Compiler, NeedsNeitherMemoryNorCodeForLargeTensors) {
  const auto compiled = [](int64_t size) {
    return Compiled(fmt::format(R"(
      x = input f32[{0}, {0}]
      one = constant f32[1, 1] 1
      ones = broadcast one [{0}, {0}]
      positions = iota {0}
      ramp = cast positions f32
      w = add ones ramp
      p = matmul x w
      {1}
      return y)",
                                size, softmax_text("y", "p", 1)));
  };
  const Compiled huge = compiled(1'000'003);
  EXPECT_LT(huge.package().code.size(), 2 * compiled(1009).package().code.size());
  EXPECT_THAT(huge.package().weights, testing::IsEmpty());
}

TEST(Compiler, AWeightThatTwoKernelsReadIsStoredOnce) {
  const Compiled compiled = expect_kernels("matmul matmul", R"(
    x = input f32[5, 48]
    w = constant f32[48, 48] random 1
    p = matmul x w
    y = matmul p w
    return y)");
  EXPECT_EQ(compiled.package().weights.size(), 1);
}

}  // namespace
}  // namespace gw
