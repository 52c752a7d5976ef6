// The tuner's search, on a made-up machine with a made-up clock.
#include <gmock/gmock.h>

#include <fmt/format.h>

#include <functional>
#include <limits>
#include <random>

#include "tools/tune/search.h"

namespace gw {
namespace {

using testing::Each;
using testing::ElementsAre;

constexpr double unlimited = std::numeric_limits<double>::infinity();

// Tiles 1 to 8 by rows 1 to 8 by depths 1 to 8, whose costs are all but equal.
TunedKernel grid_kernel() {
  TunedKernel kernel;
  for (int i = 0; i < 512; ++i) {
    kernel.candidates.push_back(
        {fmt::format("tile {}, rows {}, depth {}", i / 64 + 1, i / 8 % 8 + 1, i % 8 + 1),
         1 + i * 1e-4});
  }
  return kernel;
}

TunedKernel small_kernel() { return {{{"tile 1", 1}, {"tile 2", 1.1}, {"tile 3", 1.2}}}; }

struct FakeTestbed : Testbed {
  struct FakeTrial : Trial {
    FakeTrial(FakeTestbed& testbed, Choice choice) : bed(testbed), choice(std::move(choice)) {}

    std::vector<double> time_kernels() override {
      std::vector<double> times;
      const double drift = 1 + bed.noise * std::sin(bed.clock);
      for (size_t kernel = 0; kernel < choice.size(); ++kernel) {
        const double jitter = 1 + bed.noise * static_cast<double>(bed.random() % 1000) / 1000;
        times.push_back(bed.time(kernel, choice[kernel]) * drift * jitter);
        bed.clock += times.back();
      }
      return times;
    }
    double time_model() override {
      const double start = bed.clock;
      time_kernels();
      if (choice != Choice(choice.size())) bed.clock += bed.harm_elsewhere;
      return bed.clock - start;
    }
    std::optional<Disagreement> check_values() override {
      for (size_t kernel = 0; kernel < choice.size(); ++kernel) {
        if (bed.wrong.contains({kernel, choice[kernel]})) return Disagreement{kernel, "off"};
      }
      return std::nullopt;
    }

    FakeTestbed& bed;
    Choice choice;
  };

  explicit FakeTestbed(std::function<double(size_t, size_t)> time) : time(std::move(time)) {}

  double now() override { return clock; }
  std::unique_ptr<Trial> build(const Choice& choice, double deadline) override {
    double end = clock + 0.02;
    for (size_t kernel = 0; kernel < choice.size(); ++kernel) {
      if (failing.contains({kernel, choice[kernel]})) throw BuildFailed("refused");
      if (compiled.emplace(kernel, choice[kernel]).second && choice[kernel] != 0) end += 0.2;
    }
    clock = std::min(end, deadline);
    return end > deadline ? nullptr : std::make_unique<FakeTrial>(*this, choice);
  }
  void remember(size_t kernel) override { remembered.insert(kernel); }
  void remember_as_faster(const Choice& choice) override { faster.insert(choice); }
  bool is_known_as_faster(const Choice& choice) override { return faster.contains(choice); }

  std::function<double(size_t kernel, size_t candidate)> time;
  double noise = 0;
  double harm_elsewhere = 0;
  std::set<std::pair<size_t, size_t>> wrong;
  std::set<std::pair<size_t, size_t>> failing;

  double clock = 0;
  std::mt19937 random{1};
  std::set<std::pair<size_t, size_t>> compiled;
  std::set<size_t> remembered;
  std::set<Choice> faster;
};

double later_is_faster(size_t /*kernel*/, size_t candidate) {
  return 0.01 - 0.002 * static_cast<double>(candidate);
}

TEST(TuningOrder, VisitsAnotherAlgorithmBeforeNearDuplicates) {
  TunedKernel kernel = grid_kernel();
  kernel.candidates.push_back({"winograd 4x4, tile 2", 1.5});
  EXPECT_EQ(next_candidate(kernel.candidates, 0, {0}), 512);
}

TEST(TuningOrder, ChangesOneFieldOfTheBestAndTakesTheFieldsInTurn) {
  const TunedKernel kernel = grid_kernel();
  const size_t best = 2 * 64 + 2 * 8 + 2;
  std::set<size_t> tried{0, best};
  std::vector<std::string> texts;
  for (int i = 0; i < 3; ++i) {
    const size_t next = next_candidate(kernel.candidates, best, tried).value();
    tried.insert(next);
    texts.push_back(kernel.candidates[next].text);
  }
  EXPECT_THAT(texts, ElementsAre("tile 2, rows 3, depth 3", "tile 3, rows 2, depth 3",
                                 "tile 3, rows 3, depth 2"));
}

TEST(TuningOrder, TellsTheFieldsOfTwoStagesApart) {
  const std::vector<DescribedCandidate> candidates{
      {"tile 1; tile 2", 1}, {"tile 2; tile 1", 1}, {"tile 1; tile 3", 1}};
  EXPECT_EQ(next_candidate(candidates, 0, {0}), 2);
}

TEST(TuningSearch, FindsAFarOptimumInFewTriesAndKeepsToItsTime) {
  FakeTestbed bed([](size_t, size_t candidate) {
    const int index = static_cast<int>(candidate);
    const int away =
        std::abs(index / 64 - 5) + std::abs(index / 8 % 8 - 3) + std::abs(index % 8 - 6);
    return 0.002 * std::pow(1.1, away);
  });
  bed.noise = 0.05;
  std::vector kernels{grid_kernel()};
  const SearchResult result = search(kernels, bed, 30);
  EXPECT_EQ(kernels[0].candidates[result.choice[0]].text, "tile 6, rows 4, depth 7");
  EXPECT_LT(result.timed, 100);
  EXPECT_THAT(bed.clock, testing::AllOf(testing::Gt(25), testing::Le(30)));
  EXPECT_NEAR(kernels[0].untuned_time / kernels[0].best_time, std::pow(1.1, 14), 0.1);
}

TEST(TuningSearch, SpendsItsTimeOnTheCostliestKernels) {
  FakeTestbed bed([](size_t kernel, size_t) { return kernel == 1 ? 0.01 : 0.0001; });
  std::vector kernels(3, grid_kernel());
  search(kernels, bed, 5);
  EXPECT_GT(kernels[1].tried.size(), 5);
  EXPECT_EQ(kernels[0].tried.size() + kernels[2].tried.size(), 2);
}

TEST(TuningSearch, TakesNoWinnerFromNoise) {
  FakeTestbed bed([](size_t, size_t candidate) { return candidate == 0 ? 0.001 : 0.00101; });
  bed.noise = 0.3;
  std::vector kernels(8, grid_kernel());
  const SearchResult result = search(kernels, bed, 60);
  EXPECT_GT(result.timed, 100);
  EXPECT_THAT(result.choice, Each(0));
}

TEST(TuningSearch, ExhaustsTheCandidatesWithoutALimit) {
  FakeTestbed bed(later_is_faster);
  std::vector kernels(20, small_kernel());
  const SearchResult result = search(kernels, bed, unlimited);
  EXPECT_EQ(result.timed, 40);
  EXPECT_THAT(result.choice, Each(2));
  EXPECT_EQ(bed.remembered.size(), 20);
}

TEST(TuningSearch, DropsAFastCandidateWithWrongValues) {
  FakeTestbed bed(later_is_faster);
  bed.wrong = {{0, 2}};
  std::vector kernels(2, small_kernel());
  const SearchResult result = search(kernels, bed, unlimited);
  EXPECT_THAT(result.choice, ElementsAre(1, 2));
  EXPECT_THAT(result.dropped, ElementsAre(testing::FieldsAre(0, 2, "off")));
}

TEST(TuningSearch, KeepsTheUntunedProgramUnlessWholeRunsAreFaster) {
  FakeTestbed bed(later_is_faster);
  bed.harm_elsewhere = 0.005;
  std::vector kernels{small_kernel()};
  const SearchResult result = search(kernels, bed, unlimited);
  EXPECT_EQ(kernels[0].best, 2);
  EXPECT_THAT(result.choice, ElementsAre(0));
  EXPECT_NEAR(result.comparison.value().ratio, 1.1, 1e-6);
  EXPECT_TRUE(bed.faster.empty());
}

TEST(TuningSearch, GoesOnFromWhatIsRemembered) {
  FakeTestbed bed(later_is_faster);
  std::vector kernels{small_kernel()};
  kernels[0].best = 1;
  kernels[0].tried = {0, 1};
  EXPECT_THAT(search(kernels, bed, 0).choice, ElementsAre(1));

  bed.clock = 0;
  const SearchResult again = search(kernels, bed, 0);
  EXPECT_THAT(again.choice, ElementsAre(1));
  EXPECT_FALSE(again.comparison);

  const SearchResult further = search(kernels, bed, 60);
  EXPECT_EQ(further.timed, 1);
  EXPECT_THAT(further.choice, ElementsAre(2));
}

TEST(TuningSearch, ForgetsRememberedWinnersThatAreSlowOrWrongHere) {
  FakeTestbed bed([](size_t kernel, size_t candidate) {
    return kernel == 0 && candidate > 0 ? 0.011 : later_is_faster(kernel, candidate);
  });
  bed.wrong = {{1, 2}};
  TunedKernel known = small_kernel();
  known.best = 2;
  known.tried = {0, 1, 2};
  std::vector kernels(3, known);
  EXPECT_THAT(search(kernels, bed, 60).choice, ElementsAre(0, 0, 2));
  EXPECT_THAT(bed.remembered, ElementsAre(0, 1, 2));
}

TEST(TuningSearch, DropsACandidateThatFailsAndGoesOn) {
  std::vector kernels{small_kernel(), small_kernel()};
  FakeTestbed testbed(later_is_faster);
  testbed.failing = {{1, 2}};
  const SearchResult result = search(kernels, testbed, unlimited);
  EXPECT_THAT(result.choice, ElementsAre(2, 1));
  EXPECT_THAT(result.dropped, ElementsAre(testing::FieldsAre(1, 2, "refused")));
}

}  // namespace
}  // namespace gw
