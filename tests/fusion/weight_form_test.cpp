#include "fusion/weight_form.h"

#include "fusion/fuse.h"
#include "passes/optimise.h"
#include "tests/support/compiled.h"

namespace gw {
namespace {

// The zero points and scales are too many to fold, as a real model's are.
TEST(WeightForm, IsFoundInEachSpellingOfBlockedWeights) {
  for (const char* spelling : {
           "c = cast w f16\no = cast z f16\nd = sub c o\nv = mul d s",
           "c = cast w f16\no = cast z f16\nd = sub c o\nv = mul s d",
           "c = cast w f16\no = cast minus_z f16\nd = add o c\nv = mul d s",
           "c = cast w i32\no = cast z i32\nd = sub c o\ne = cast d f16\nv = mul s e",
           "c = cast w f16\no = cast z f16\nd = sub c o\nv = div d eights",
       }) {
    const Graph graph = optimise(parse_graph(fmt::format(R"(
      x = input f16[3, 512]
      w = constant u4[160, 32, 16] random 1
      z = constant u4[160, 32, 1] random 2
      minus_z = constant i8[160, 32, 1] random 3
      s = constant f16[160, 32, 1] random 4
      eights = constant f16[160, 32, 1] 8
      {}
      rows = reshape v [160, 512]
      weights = transpose rows [1, 0]
      y = matmul x weights
      return y)",
                                                         spelling)));
    const FusedGraph fused = fuse(graph, {});
    ASSERT_EQ(fused.kernels.size(), 1) << spelling;
    const auto& stage = std::get<MatMulStage>(fused.kernels[0].stages[0]);
    const std::optional<WeightForm> form = weight_form(stage.parts[0].rhs[0], fused.storages);
    ASSERT_TRUE(form && form->zero && form->scale) << to_text(graph);
    EXPECT_EQ(form->codes.tensor.dtype(), DType::U4);
    EXPECT_EQ(form->zero->period(), 16);
  }
}

}  // namespace
}  // namespace gw
