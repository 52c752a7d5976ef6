#include "runtime/routines/suppress.h"

#include <gmock/gmock.h>

#include <cmath>
#include <numeric>
#include <random>

#include "base/tensor.h"
#include "runtime/team.h"

namespace gw {
namespace {

float overlap(const float* lhs, const float* rhs) {
  double common = 1;
  double lhs_area = 1;
  double rhs_area = 1;
  for (const int axis : {0, 1}) {
    const auto [lhs_low, lhs_high] = std::minmax<double>({lhs[axis], lhs[axis + 2]});
    const auto [rhs_low, rhs_high] = std::minmax<double>({rhs[axis], rhs[axis + 2]});
    common *= std::max(std::min(lhs_high, rhs_high) - std::max(lhs_low, rhs_low), 0.0);
    lhs_area *= lhs_high - lhs_low;
    rhs_area *= rhs_high - rhs_low;
  }
  return common > 0 ? static_cast<float>(common / (lhs_area + rhs_area - common)) : 0;
}

Dims plainly_chosen(const ScoredBoxes& boxes) {
  Dims triples;
  for (int64_t row = 0; row < boxes.batch * boxes.classes; ++row) {
    const float* scores = boxes.scores + row * boxes.length;
    const float* corners = boxes.corners + row / boxes.classes * boxes.length * 4;
    Dims order(boxes.length);
    std::iota(order.begin(), order.end(), 0);
    std::ranges::sort(order, {}, [&](int64_t i) { return std::pair(-scores[i], i); });
    Dims kept;
    for (const int64_t i : order) {
      if (std::ssize(kept) >= boxes.limit) break;
      if (boxes.score_to_beat && scores[i] <= *boxes.score_to_beat) break;
      const auto hides = [&](int64_t other) {
        return overlap(corners + 4 * other, corners + 4 * i) > boxes.most_overlap;
      };
      if (std::ranges::any_of(kept, hides)) continue;
      kept.push_back(i);
      triples.insert(triples.end(), {row / boxes.classes, row % boxes.classes, i});
    }
  }
  return triples;
}

Dims chosen(Suppressor& suppressor, const ScoredBoxes& boxes, const HostThreads& threads = {}) {
  Dims triples(3 * suppressor.choose(boxes, threads));
  suppressor.list(triples.data());
  return triples;
}

// Few distinct values, so that scores tie, and overlaps equal the threshold.
std::vector<float> whole_numbers(int64_t count, int range, float scale = 1) {
  std::mt19937 random(count);
  std::vector<float> numbers(count);
  for (float& number : numbers) number = static_cast<float>(random() % range) * scale;
  return numbers;
}

TEST(Suppress, DecidesAsThePlainMethodDoes) {
  Suppressor suppressor;
  const std::vector<float> scores = whole_numbers(2 * 2 * 150, 50);
  for (const float scale : {1.0F, 1e-22F, 3e37F}) {
    const std::vector<float> corners = whole_numbers(2 * 150 * 4, 9, scale);
    for (const float most_overlap : {-1.0F, 0.0F, 0.25F, 1.0F / 3, 0.5F, 1.0F}) {
      for (const int64_t limit : {INT64_MAX, int64_t{0}, int64_t{5}, int64_t{-1}}) {
        for (const auto bar : {std::optional<float>(), {30}, {99}}) {
          const ScoredBoxes boxes{corners.data(), scores.data(), 2,  2, 150,
                                  limit,          most_overlap,  bar};
          ASSERT_EQ(chosen(suppressor, boxes), plainly_chosen(boxes))
              << scale << " " << most_overlap << " " << limit;
        }
      }
    }
  }
}

TEST(Suppress, LooksFurtherWhenTheBestHideEachOther) {
  std::vector<float> corners;
  std::vector<float> scores;
  for (int i = 0; i < 1000; ++i) {
    const float place = i == 400 ? 5 : 0;
    corners.insert(corners.end(), {place, place, place + 1, place + 1});
    scores.push_back(static_cast<float>(i));
  }
  Suppressor suppressor;
  EXPECT_EQ(chosen(suppressor, {corners.data(), scores.data(), 1, 1, 1000, 3, 0.5}),
            (Dims{0, 0, 999, 0, 0, 400}));
}

TEST(Suppress, PutsNaNLastAndLetsItHideNothing) {
  const std::vector<float> corners{0, 0, 1, 1, 0, 0, NAN, 1, 4, 4, 5, 5, 0, 0, 1, 1};
  const std::vector<float> scores{2, 3, NAN, 1};
  Suppressor suppressor;
  EXPECT_EQ(chosen(suppressor, {corners.data(), scores.data(), 1, 1, 4, 9, 0.5}),
            (Dims{0, 0, 1, 0, 0, 0, 0, 0, 2}));
  EXPECT_EQ(chosen(suppressor, {corners.data(), scores.data(), 1, 1, 4, 9, 0.5, -INFINITY}),
            (Dims{0, 0, 1, 0, 0, 0}));
  EXPECT_EQ(chosen(suppressor, {nullptr, nullptr, 2, 3, 0, 9, 0.5}), Dims());
}

TEST(Suppress, SharesClassesBetweenThreads) {
  const std::vector<float> corners = whole_numbers(900 * 4, 100);
  const std::vector<float> scores = whole_numbers(40 * 900, 1000);
  const ScoredBoxes boxes{corners.data(), scores.data(), 1, 40, 900, 20, 0.3, 950};
  Team team(3, 8);
  Suppressor suppressor;
  EXPECT_EQ(chosen(suppressor, boxes, {team, 3}), plainly_chosen(boxes));
}

TEST(Suppress, MarksRankedBoxesForOlderFiles) {
  const std::vector<float> row{0, 0, 2, 2, 0, 0, 2, 3, 5, 5, 6, 6, 7, 7, 8, 8};
  std::vector<float> corners = row;
  corners.insert(corners.end(), row.begin(), row.end());
  std::array<bool, 8> marks{};
  marks.fill(true);
  suppress_ranked(corners.data(), Dims{9, 2}, 4, 2, 0.5, marks.data());
  EXPECT_THAT(marks, testing::ElementsAre(true, false, true, false, true, false, false, false));
}

}  // namespace
}  // namespace gw
