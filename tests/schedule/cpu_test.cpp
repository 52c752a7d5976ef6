// The choices for CPU kernels, which are checked without compiling.
#include <fmt/format.h>
#include <gmock/gmock.h>

#include <set>

#include "codegen/codegen.h"
#include "fusion/fuse.h"
#include "graph/text.h"
#include "passes/optimise.h"
#include "schedule/schedule.h"

namespace gw {
namespace {

using namespace cpu;

// A graph's kernels, for a target.
struct Scheduling {
  explicit Scheduling(const std::string& text, const char* arch = "x86-64-v3")
      : graph(optimise(parse_graph(text))),
        fused(fuse(graph, {.split_reduce = false})),
        target(find_target(arch)) {}

  ScheduleContext context() const { return {target, fused.storages, product_instructions()}; }
  std::vector<Candidate> listed(
      const std::optional<std::vector<WeightLayout>>& layouts = {}) const {
    return candidates(fused.kernels.at(0), context(), layouts);
  }
  StageSchedule cheapest() const {
    return std::get<CpuSchedule>(listed().at(0).schedule).stages.at(0);
  }
  template <typename Schedule>
  Schedule chosen() const {
    return std::get<Schedule>(cheapest());
  }

  Graph graph;
  FusedGraph fused;
  Target target;
};

std::string matmul(const std::string& rows, int depth, int columns) {
  return fmt::format(
      "x = input f32[{0}, {1}]\nw = constant f32[{1}, {2}] random 1\ny = matmul x w\nreturn y",
      rows, depth, columns);
}

std::string conv(const std::string& image, int channels, int filters, int groups = 1) {
  return fmt::format(R"(x = input f32[{}, {}]
                        w = constant f32[3, 3, {}, {}] random 1
                        y = conv x w before=[1, 1] after=[1, 1] groups={}
                        return y)",
                     image, channels, channels / groups, filters, groups);
}

TEST(CpuSchedule, ATileFillsTheRegistersOfItsTarget) {
  const auto tile = [](const char* arch, int columns) {
    const Tile chosen =
        Scheduling(matmul("384", 64, columns), arch).chosen<MatMulSchedule>().parts[0].tile;
    return std::pair(chosen.rows, chosen.panel_width());
  };
  EXPECT_EQ(tile("x86-64-v3", 768), std::pair(6, 16));
  EXPECT_EQ(tile("x86-64-v4", 768), std::pair(8, 48));
  EXPECT_EQ(tile("x86-64-v3", 24), std::pair(4, 24));
  EXPECT_EQ(tile("x86-64-v4", 16), std::pair(8, 16));
}

TEST(CpuSchedule, ATileOfFewerSumsDoesNotWinByHowItsPanelsAreShared) {
  const Scheduling gated(R"(x = input f32[128, 64]
                            g = constant f32[64, 5632] random 1
                            u = constant f32[64, 5632] random 2
                            a = matmul x g
                            b = matmul x u
                            y = mul a b
                            return y)",
                         "x86-64-v4");
  const Tile tile = gated.chosen<MatMulSchedule>().parts[0].tile;
  EXPECT_EQ(tile.rows * tile.vectors, 24);
}

TEST(CpuSchedule, PlanesOfOpenSizeKeepTheirLanesAlongThePixels) {
  const Scheduling planes(R"(x = input f32[n, 192, h, w]
                             k = constant f32[1, 1, 192, 192] random 1
                             t = transpose x [0, 2, 3, 1]
                             c = conv t k
                             y = transpose c [0, 3, 1, 2]
                             return y)",
                          "x86-64-v4");
  EXPECT_TRUE(std::holds_alternative<PlanarSchedule>(planes.cheapest()));
}

TEST(CpuSchedule, AWindowAsLargeAsItsImagesIsAMatMulOverTheBatch) {
  const Scheduling whole(R"(x = input f32[n, 3, 3, 32]
                            k = constant f32[3, 3, 32, 64] random 1
                            y = conv x k
                            return y)");
  EXPECT_TRUE(std::holds_alternative<MatMulSchedule>(whole.cheapest()));
}

TEST(CpuSchedule, FloatsTakeTheFastestInstructionThatIsAccurateEnough) {
  const auto instruction = [](const char* arch, const char* type, bool is_asked = true) {
    const Scheduling scheduling(fmt::format(R"(x = input f32[128, 512]
                                               w = constant f32[512, 512] random 1
                                               y = matmul x w operands={}
                                               return y)",
                                            type),
                                arch);
    ScheduleContext context = scheduling.context();
    context.rounds_operands = is_asked;
    const KernelSchedule best = candidates(scheduling.fused.kernels[0], context)[0].schedule;
    const StageSchedule& stage = std::get<CpuSchedule>(best).stages[0];
    return std::get<MatMulSchedule>(stage).parts[0].tile.instruction->facts.name;
  };
  EXPECT_EQ(instruction("x86-64-v4-vnni", "f16", false), "fma");
  EXPECT_EQ(instruction("x86-64-v4-vnni", "f16"), "vpdpwssd");
  EXPECT_EQ(instruction("x86-64-v4-vnni", "bf16"), "vpdpwssd");
  EXPECT_EQ(instruction("x86-64-v4-vnni", "i8"), "vpdpbusd");
  EXPECT_EQ(instruction("x86-64-v4-bf16", "bf16"), "vdpbf16ps");
  EXPECT_EQ(instruction("x86-64-v4-bf16", "f16"), "vpdpwssd");
  EXPECT_EQ(instruction("x86-64-v4", "f16"), "fma");
  EXPECT_EQ(instruction("x86-64-v3", "f16"), "pmaddwd");
  EXPECT_EQ(instruction("x86-64-v3", "i8"), "pmaddubsw");
  EXPECT_EQ(instruction("armv8-a-dotprod", "i8"), "sdot");
  EXPECT_EQ(instruction("armv8-a-i8mm", "i8"), "smmla");
  EXPECT_EQ(instruction("armv8-a-i8mm", "bf16"), "bfmmla");
  EXPECT_EQ(instruction("armv8-a-i8mm", "f16"), "fma");
}

TEST(CpuSchedule, ManyShallowTapsShareABlockOfTheDepth) {
  for (const int dilation : {1, 2}) {
    const Scheduling scheduling(fmt::format(R"(x = input f32[1, 900, 4]
                                               w = constant f32[127, 4, 144] random 1
                                               y = conv x w dilations=[{}]
                                               return y)",
                                            dilation));
    const ProductSchedule product = scheduling.chosen<DirectConvSchedule>().product;
    EXPECT_GE(product.block_segments * product.block_length, 250) << dilation;
  }
}

TEST(CpuSchedule, MorePanelsGoTogetherInALargerCache) {
  Scheduling scheduling(matmul("128", 768, 768));
  EXPECT_EQ(scheduling.chosen<MatMulSchedule>().parts[0].block_length, 256);
  EXPECT_EQ(scheduling.chosen<MatMulSchedule>().parts[0].group_panels, 8);
  scheduling.target.core_cache_bytes = 1 << 20;
  EXPECT_EQ(scheduling.chosen<MatMulSchedule>().parts[0].group_panels, 16);
}

TEST(CpuSchedule, ALeftOperandIsPackedOnlyIfItMustBe) {
  EXPECT_FALSE(Scheduling(matmul("n", 64, 64)).chosen<MatMulSchedule>().packs_left);
  const Scheduling transposed(R"(x = input f32[64, 100]
                                 w = constant f32[64, 64] random 1
                                 t = transpose x [1, 0]
                                 y = matmul t w
                                 return y)");
  for (const Candidate& candidate : transposed.listed())
    EXPECT_TRUE(
        std::get<MatMulSchedule>(std::get<CpuSchedule>(candidate.schedule).stages[0]).packs_left);
}

TEST(CpuSchedule, OnlyATinyProductStaysOnOneThread) {
  EXPECT_TRUE(Scheduling(matmul("1", 32, 32)).chosen<MatMulSchedule>().is_serial);
  EXPECT_FALSE(Scheduling(matmul("1", 512, 512)).chosen<MatMulSchedule>().is_serial);
  EXPECT_FALSE(Scheduling(matmul("n", 32, 32)).chosen<MatMulSchedule>().is_serial);
}

TEST(CpuSchedule, BytesTakeTheFastestInstructionThatIsExact) {
  const auto instruction = [](const char* arch, int weight) {
    const Scheduling scheduling(fmt::format(R"(x = input u8[64, 4]
                                               w = constant i8[4, 2] [{0}, 1, {0}, 2, 3, 4, 5, 6]
                                               y = matmul x w
                                               return y)",
                                            weight),
                                arch);
    return scheduling.chosen<MatMulSchedule>().parts[0].tile.instruction->facts.name;
  };
  EXPECT_EQ(instruction("x86-64-v3", 64), "pmaddubsw");
  EXPECT_EQ(instruction("x86-64-v3", 65), "pmaddwd");  // 2 * 65 * 255 would saturate.
  EXPECT_EQ(instruction("x86-64", 64), "pmaddwd");
  EXPECT_EQ(instruction("x86-64-v4-vnni", 127), "vpdpbusd");
  EXPECT_EQ(instruction("armv8-a-dotprod", 127), "sdot");
  EXPECT_EQ(instruction("armv8-a-i8mm", 127), "usdot");
}

TEST(CpuSchedule, AConvolutionsAlgorithmFollowsItsSizes) {
  using testing::ElementsAre;
  using testing::VariantWith;
  EXPECT_THAT(Scheduling(conv("1, 56, 56", 64, 64)).chosen<WinogradSchedule>().outputs,
              ElementsAre(4, 4));
  EXPECT_THAT(Scheduling(conv("1, 56, 56", 3, 64)).cheapest(),
              VariantWith<DirectConvSchedule>(testing::_));
  EXPECT_THAT(Scheduling(conv("1, 2, 2", 256, 256)).cheapest(),
              VariantWith<DirectConvSchedule>(testing::_));
  EXPECT_THAT(Scheduling(conv("1, 56, 56", 64, 64, 16)).cheapest(),
              VariantWith<WindowSchedule>(testing::_));
}

TEST(CpuSchedule, GroupsThatFillAVectorOnOneLineAreMultipliedDirectly) {
  EXPECT_THAT(Scheduling(R"(x = input f32[1, 3000, 256]
                            w = constant f32[15, 16, 256] random 1
                            y = conv x w before=[7] after=[7] groups=16
                            return y)",
                         "x86-64-v4")
                  .cheapest(),
              testing::VariantWith<DirectConvSchedule>(testing::_));
}

TEST(CpuSchedule, APointwiseConvolutionOfThinPixelsRunsOnPlanes) {
  const Scheduling thin(R"(x = input f32[8, 16000, 3]
                           w = constant f32[1, 3, 3] random 1
                           c = conv x w
                           y = tanh c
                           return y)",
                        "x86-64-v4");
  EXPECT_THAT(thin.cheapest(), testing::VariantWith<PlanarSchedule>(testing::_));
}

TEST(CpuSchedule, AVeryShallowProductStoresWholeRows) {
  const Scheduling shallow(
      "a = input f32[1000, 3]\nb = input f32[3, 200]\ny = matmul a b\nreturn y", "x86-64-v4");
  const ProductSchedule product = shallow.chosen<MatMulSchedule>().parts.at(0);
  EXPECT_GE(product.group_panels * product.tile.panel_width(), 200);
}

TEST(CpuSchedule, AnOpenBatchKeepsTheAlgorithmOfOneImage) {
  for (const char* image : {"56, 56", "14, 14", "2, 2"}) {
    EXPECT_EQ(Scheduling(conv(fmt::format("n, {}", image), 128, 128)).cheapest().index(),
              Scheduling(conv(fmt::format("1, {}", image), 128, 128)).cheapest().index());
  }
}

TEST(CpuSchedule, AWindowWithFewRowsLetsTheRunCutItsChannels) {
  EXPECT_TRUE(Scheduling(conv("1, 7, 7", 960, 960, 960)).chosen<WindowSchedule>().cell_channels);
  EXPECT_FALSE(Scheduling(conv("1, 112, 112", 96, 96, 96)).chosen<WindowSchedule>().cell_channels);
}

TEST(CpuSchedule, AReductionsLanesFollowTheMemory) {
  const auto is_across = [](int axis) {
    return Scheduling(fmt::format("x = input f32[200, 300]\ny = reduce sum x [{}]\nreturn y", axis))
        .chosen<ReduceSchedule>()
        .lanes_across_rows;
  };
  EXPECT_TRUE(is_across(0));
  EXPECT_FALSE(is_across(1));
}

TEST(CpuSchedule, CandidatesDifferAndComeCheapestFirst) {
  for (const std::string& text : {matmul("300", 1000, 200), matmul("n", 40, 40),
                                  conv("1, 28, 28", 64, 64), conv("n, h, w", 32, 32, 8)}) {
    const std::vector<Candidate> listed = Scheduling(text).listed();
    std::set<std::string> descriptions;
    for (const Candidate& candidate : listed) descriptions.insert(describe(candidate.schedule));
    EXPECT_GT(listed.size(), 20) << text;
    EXPECT_EQ(descriptions.size(), listed.size()) << text;
    EXPECT_TRUE(std::ranges::is_sorted(listed, {}, &Candidate::cost)) << text;
  }
}

TEST(CpuSchedule, OneTargetAcceptsTheLayoutThatAnotherChose) {
  for (const std::string& text : {matmul("128", 768, 768), conv("1, 56, 56", 64, 96)}) {
    const std::vector<WeightLayout> layouts =
        weight_layouts(Scheduling(text, "x86-64-v4").listed()[0].schedule);
    const Scheduling narrower(text);
    ASSERT_NE(weight_layouts(narrower.listed()[0].schedule), layouts);
    EXPECT_EQ(weight_layouts(narrower.listed(layouts).at(0).schedule), layouts);
  }
  EXPECT_THAT(Scheduling(matmul("128", 64, 64)).listed(std::vector<WeightLayout>{{7}}),
              testing::IsEmpty());
}

TEST(CpuSchedule, AWeightThatTwoSizesOfImageShareHasOneLayout) {
  const Scheduling scheduling(R"(large = input f32[1, 56, 56, 256]
                                 small = input f32[1, 2, 2, 256]
                                 w = constant f32[3, 3, 256, 256] random 1
                                 a = conv large w before=[1, 1] after=[1, 1]
                                 b = conv small w before=[1, 1] after=[1, 1]
                                 return a, b)");
  const std::vector<KernelSchedule> schedules =
      schedule_kernels(scheduling.fused.kernels, scheduling.context());
  EXPECT_EQ(weight_layouts(schedules.at(0)), weight_layouts(schedules.at(1)));
}

}  // namespace
}  // namespace gw
