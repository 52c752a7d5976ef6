// The choices for GPU kernels, which are checked without compiling.
#include <fmt/format.h>
#include <gmock/gmock.h>

#include <set>

#include "codegen/codegen.h"
#include "fusion/fuse.h"
#include "graph/text.h"
#include "passes/optimise.h"
#include "schedule/schedule.h"
#include "tests/support/compiled.h"

namespace gw {
namespace {

using testing::AllOf;
using testing::Contains;
using testing::Each;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;
using testing::Not;

struct Setting {
  const char* arch = "sm_80";
  std::optional<DType> half;
  bool allows_mma = true;
  std::optional<std::vector<WeightLayout>> layouts;
};

// Those of a graph that is one kernel.
std::vector<Candidate> listed(const std::string& text, const Setting& setting = {}) {
  const Graph graph = optimise(parse_graph(text));
  FusedGraph fused = fuse(graph, {.split_reduce = false, .chains = false});
  EXPECT_EQ(fused.kernels.size(), 1) << text;
  fused.kernels[0].half_operands = setting.half;
  const Target target = find_target(setting.arch);
  return candidates(fused.kernels[0],
                    {.target = target,
                     .storages = fused.storages,
                     .allows_mma = setting.allows_mma,
                     .gpu_instructions = gpu_product_instructions()},
                    setting.layouts);
}

std::vector<std::string> described(const std::string& text, const Setting& setting = {}) {
  std::vector<std::string> lines;
  for (const Candidate& candidate : listed(text, setting))
    lines.push_back(describe(candidate.schedule));
  return lines;
}

template <typename Own>
Own own(const Candidate& candidate) {
  return std::get<Own>(std::get<GpuSchedule>(candidate.schedule).stage);
}

template <typename Own>
Own cheapest(const std::string& text, const Setting& setting = {}) {
  return own<Own>(listed(text, setting).at(0));
}

std::string matmul(const char* rows, int columns, const char* type = "f32") {
  return fmt::format("a = input {2}[{0}, 96]\nb = input {2}[96, {1}]\ny = matmul a b\nreturn y",
                     rows, columns, type);
}

// The weights are stored as exporters store them, with the filters outermost.
std::string conv(int groups, int filters, int channels = 64) {
  return fmt::format(R"(
    x = input f32[1, 14, 14, {3}]
    stored = constant f32[{1}, {2}, 3, 3] random 1
    w = transpose stored [2, 3, 1, 0]
    y = conv x w groups={0}
    return y)",
                     groups, filters, channels / groups, channels);
}

std::string attention(int width) {
  return fmt::format(R"(
    q = input f32[96, 512, 64]
    k = input f32[96, 64, 512]
    v = input f32[96, 512, {}]
    qk = matmul q k)",
                     width) +
         softmax_text("p", "qk", 2) + "y = matmul p v\nreturn y";
}

std::string sum(const char* shape, int axis) {
  return fmt::format("x = input f32[{}]\ny = reduce sum x [{}]\nreturn y", shape, axis);
}

const char* const scatter = R"(
  x = input f32[50000, 8]
  updates = input f32[9, 8]
  i = input i64[9]
  y = scatter x updates i axis=0
  return y)";

TEST(GpuSchedule, EachKindHasOneCheapestAndDistinctDescriptions) {
  for (const std::string& text : std::vector<std::string>{
           "x = input f32[n]\ny = neg x\nreturn y",
           "x = input f32[n, 5]\ny = scan sum x axis=1\nreturn y",
           "x = input f32[1, 8, 8, 3]\ny = window max x [2, 2]\nreturn y", scatter,
           sum("n, 768", 1), sum("768, n", 0), matmul("n", 512), matmul("1", 1, "f64"), conv(1, 64),
           conv(16, 64), conv(64, 64), attention(128)}) {
    for (const Setting& setting : {Setting{}, Setting{"subgroup64", DType::F16}}) {
      SCOPED_TRACE(text);
      const std::vector<Candidate> all = listed(text, setting);
      ASSERT_GT(all.size(), 1);
      EXPECT_EQ(all[0].cost, 1);
      EXPECT_GT(all[1].cost, 1);
      EXPECT_EQ(std::get<GpuSchedule>(all[0].schedule).threads, 256);
      const std::vector<std::string> lines = described(text, setting);
      EXPECT_EQ(std::set(lines.begin(), lines.end()).size(), lines.size());
    }
  }
}

TEST(GpuSchedule, AProductHasSomeTensOfCandidates) {
  const std::vector<std::string> lines = described(matmul("512", 512));
  EXPECT_THAT(lines.size(), AllOf(testing::Ge(20), testing::Le(80)));
  EXPECT_EQ(lines[0],
            "256 threads, tiles of 16 x 64 in steps of 16 by fma, reading left along and right "
            "across the depth");
}

TEST(GpuSchedule, TilesAreAsTallAsStillFillsTheDevice) {
  const auto rows = [](const char* count, int columns) {
    return cheapest<gpu_schedule::MatMul>(matmul(count, columns)).tile.rows;
  };
  EXPECT_EQ(rows("4096", 4096), 128);
  EXPECT_EQ(rows("128", 3072), 32);
  EXPECT_EQ(rows("2", 50000), 16);
  EXPECT_EQ(rows("n", 4096), 64);
}

TEST(GpuSchedule, TheInstructionFollowsTheOperandsAndTheTarget) {
  const auto instructions = [](const Setting& setting) {
    std::vector<std::string_view> names;
    for (const Candidate& candidate : listed(matmul("n", 512), setting)) {
      const gpu_schedule::Tile tile = own<gpu_schedule::MatMul>(candidate).tile;
      EXPECT_EQ(tile.arithmetic.rounds_to, setting.allows_mma ? setting.half : std::nullopt);
      if (std::ranges::count(names, tile.instruction->name) == 0)
        names.push_back(tile.instruction->name);
    }
    return names;
  };
  EXPECT_THAT(instructions({}), ElementsAre("fma"));
  EXPECT_THAT(instructions({.half = DType::BF16}), ElementsAre("mma.sync", "fma"));
  EXPECT_THAT(instructions({.half = DType::F16, .allows_mma = false}), ElementsAre("fma"));
  EXPECT_THAT(instructions({"gfx942", DType::F16}), ElementsAre("shuffles", "fma"));
}

TEST(GpuSchedule, TilesFitSharedMemory) {
  const auto large = Contains(HasSubstr("128 x 128 in steps of 16"));
  EXPECT_THAT(described(matmul("n", 512, "f64"), {"gfx942"}), large);
  EXPECT_THAT(described(matmul("n", 512, "f64"), {"subgroup32"}), Not(large));
  EXPECT_THAT(described(matmul("n", 512), {"subgroup32"}), large);
}

TEST(GpuSchedule, NarrowGroupsAreDirect) {
  EXPECT_THAT(described(conv(8, 64))[0], HasSubstr("direct"));
  EXPECT_THAT(described(conv(8, 72))[0], HasSubstr("tiles"));
  EXPECT_THAT(described(conv(8, 64)), Contains(HasSubstr("tiles")));
  EXPECT_THAT(described(conv(8, 72)), Contains(HasSubstr("direct")));
}

TEST(GpuSchedule, AConvolutionsAlgorithmsAgreeOnTheArithmetic) {
  const auto never_direct = Each(Not(HasSubstr("direct")));
  EXPECT_THAT(described(conv(1, 64), {.half = DType::F16}), never_direct);
  EXPECT_THAT(described(conv(1, 4, 512)), never_direct);
  EXPECT_THAT(described(conv(8, 64), {.half = DType::F16}), Each(Not(HasSubstr("mma"))));
}

TEST(GpuSchedule, WeightsAreCopiedOnlyIfNoDirectionIsContiguous) {
  EXPECT_THAT(weight_layouts(listed(conv(1, 48))[0].schedule), ElementsAre(WeightLayout{48}));
  EXPECT_THAT(described(conv(1, 48), {.layouts = std::vector<WeightLayout>()}),
              AllOf(Not(IsEmpty()), Each(Not(HasSubstr("row-major")))));

  const std::string linear = R"(
    x = input f32[n, 96]
    stored = constant f32[80, 96] random 1
    w = transpose stored [1, 0]
    y = matmul x w
    return y)";
  EXPECT_THAT(weight_layouts(listed(linear)[0].schedule), IsEmpty());
  EXPECT_TRUE(cheapest<gpu_schedule::MatMul>(linear).rights[0].along_depth);
  const Setting copied{.layouts = std::vector{WeightLayout{80}}};
  EXPECT_FALSE(cheapest<gpu_schedule::MatMul>(linear, copied).rights[0].along_depth);
}

TEST(GpuSchedule, WideValuesShareTheirScores) {
  const auto narrow = cheapest<gpu_schedule::Attention>(attention(64));
  EXPECT_EQ(std::pair(narrow.panels, narrow.tile.rows), std::pair(1, 64));
  const auto wide = cheapest<gpu_schedule::Attention>(attention(128));
  EXPECT_EQ(std::pair(wide.panels, wide.tile.rows), std::pair(2, 32));
}

TEST(GpuSchedule, LongerRowsHaveMoreSharers) {
  const auto sharers = [](const std::string& text, const Setting& setting = {}) {
    return cheapest<gpu_schedule::Reduce>(text, setting).sharers;
  };
  EXPECT_EQ(sharers(sum("n, 3", 1)), 1);
  EXPECT_EQ(sharers(sum("n, 100", 1)), 32);
  EXPECT_EQ(sharers(sum("n, 4000", 1)), 256);
  EXPECT_EQ(sharers(sum("n, m", 1), {"gfx942"}), 64);
  EXPECT_EQ(sharers(sum("4000, 500", 0)), 8);
  EXPECT_TRUE(cheapest<gpu_schedule::Reduce>(sum("4000, 500", 0)).across_rows);
}

TEST(GpuSchedule, ManyReductionsFitSharedMemory) {
  std::string text = "x = input f32[n, 4000]\ny0 = reduce sum x [1]\n";
  for (int i = 1; i < 49; ++i) {
    text += fmt::format("t{0} = max x {0}\ns{0} = reduce sum t{0} [1]\ny{0} = mul y{1} s{0}\n", i,
                        i - 1);
  }
  // Sharers in several subgroups need 49 totals of 8 bytes for each thread, in 32 KB.
  std::set<int> threads;
  for (const Candidate& candidate : listed(text + "return y48", {"subgroup32"})) {
    if (own<gpu_schedule::Reduce>(candidate).sharers > 32)
      threads.insert(std::get<GpuSchedule>(candidate.schedule).threads);
  }
  EXPECT_THAT(threads, ElementsAre(64));
}

TEST(GpuSchedule, AScattersOwnersFillTheDevice) {
  EXPECT_EQ(cheapest<gpu_schedule::Scatter>(scatter).owners, 65536 / 8);
}

}  // namespace
}  // namespace gw
