// The parts of the tuner that touch real programs and files.
#include <gmock/gmock.h>

#include <thread>

#include "format/writer.h"
#include "graph/text.h"
#include "tests/format/scratch_folder.h"
#include "tools/tune/model_testbed.h"
#include "tools/tune/sample_inputs.h"

namespace gw {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;

TunedKernel kernel_with(size_t best = 0, std::set<size_t> tried = {0}) {
  TunedKernel kernel{.best = best, .tried = std::move(tried)};
  for (int i = 0; i < 9; ++i) kernel.candidates.push_back({"tile " + std::to_string(i), 1});
  return kernel;
}

struct TuningRecordsTest : testing::Test {
  TunedKernel recalled(const std::string& key = "key") const {
    TunedKernel kernel = kernel_with();
    records.recall(key, kernel);
    return kernel;
  }

  ScratchFolder scratch;
  CacheFolder folder{scratch.path(), 1'000'000};
  TuningRecords records{folder, "2 threads"};
};

TEST_F(TuningRecordsTest, AreKeptByKernelAndSetting) {
  records.remember("key", kernel_with(3, {0, 3, 4}));
  EXPECT_EQ(recalled().best, 3);
  EXPECT_THAT(recalled().tried, ElementsAre(0, 3, 4));
  EXPECT_EQ(recalled("other").best, 0);
  TuningRecords(folder, "4 threads").remember("key", kernel_with(4, {0, 3, 4}));
  EXPECT_EQ(recalled().best, 3);
}

TEST_F(TuningRecordsTest, WritersAddToEachOther) {
  {
    std::vector<std::jthread> writers;
    for (size_t i = 1; i < 8; ++i)
      writers.emplace_back(
          [&, i] { records.remember("key", kernel_with(i == 5 ? i : 0, {0, i})); });
  }
  EXPECT_EQ(recalled().best, 5);
  EXPECT_EQ(recalled().tried.size(), 8);

  records.remember("key", kernel_with(8, {0, 8}));
  EXPECT_EQ(recalled().best, 8);
  EXPECT_FALSE(recalled().tried.contains(5));  // The two winners have yet to meet.
}

TEST_F(TuningRecordsTest, ADamagedOneCountsAsMissing) {
  records.remember("key", kernel_with(3, {0, 3}));
  for (const auto& entry : std::filesystem::directory_iterator(folder.path)) {
    if (entry.path().extension() != ".tuned") continue;
    std::string text = scratch.read(entry.path().filename());
    scratch.write(entry.path().filename(), text.replace(text.rfind("tile 3"), 6, "tile 4"));
  }
  EXPECT_THAT(recalled().tried, ElementsAre(0));
  records.remember("key", kernel_with(2, {0, 2}));
  EXPECT_EQ(recalled().best, 2);
}

// The first kernel stands for a schedule that scales its result. The second makes much of little.
LoadedModel scaling_by(const std::string& factor, bool is_named = true) {
  Compilation compilation = compile(parse_graph(fmt::format(R"(
    x = input f32[4]
    factor = constant f32[4] [1, 1, 1, {}]
    a = mul x factor
    y = sub a x
    return y)",
                                                            factor)),
                                    {.disable = {"fusion"}});
  if (is_named) compilation.package.plan.launches[0].schedule = "factor " + factor;
  const Program program = Program::load(compilation.package);
  return {std::move(compilation),
          program,
          {{"x", Tensor::from_doubles(DType::F32, {4}, std::array{1.0, 2.0, 3.0, 4.0})}}};
}

TEST(TunedValues, AreJudgedKernelByKernel) {
  LoadedModel untuned = scaling_by("1.001");
  LoadedModel near = scaling_by("1.0011");
  LoadedModel far = scaling_by("1.1");
  LoadedModel nearest = scaling_by("1.0010001");
  EXPECT_FALSE(find_wrong_values(untuned, nearest));
  // No kernel is to blame for what the second one makes of a small difference.
  EXPECT_THAT(find_wrong_values(untuned, near).value(),
              testing::FieldsAre(std::nullopt, HasSubstr("output 'y'")));
  const WrongValues wrong = find_wrong_values(untuned, far).value();
  EXPECT_EQ(wrong.launch, 0);
  EXPECT_THAT(wrong.detail, HasSubstr("1 of 4 elements differ"));
}

TEST(TunedValues, AreJudgedAtTheOutputsToo) {
  LoadedModel untuned = scaling_by("1.001", false);
  LoadedModel far = scaling_by("1.1", false);
  EXPECT_THAT(find_wrong_values(untuned, far).value().detail, HasSubstr("output 'y'"));
}

TEST(TuningInputs, HaveTypicalSizesThatTheModelAccepts) {
  const Program program = Program::load(compile(parse_graph(R"(
    past = input f32[batch, old]
    tokens = input f32[batch, fresh]
    mask = input f32[batch, total]
    all = concat past tokens axis=1
    y = add all mask
    return y)"))
                                            .package);
  ModelOptions options{.tune = TuneOptions()};
  EXPECT_EQ(sample_inputs(program, options).at("mask").dims(), (Dims{1, 256}));
}

}  // namespace
}  // namespace gw
