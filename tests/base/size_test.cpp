#include "base/size.h"

#include <gmock/gmock.h>

#include <algorithm>
#include <cmath>
#include <functional>
#include <random>

#include "base/error.h"

namespace gw {
namespace {

using testing::StrEq;
using testing::ThrowsMessage;

const Size a = Size::symbol("a");
const Size b = Size::symbol("b");
constexpr int64_t side = 7;

// A size, and its value by plain arithmetic at each point of a grid of a and b.
struct Sample {
  Size size;
  std::vector<int64_t> values;
};

Bindings point(int64_t index) { return {{"a", index / side}, {"b", index % side}}; }

int64_t rounded(double (*round)(double), int64_t dividend, int64_t divisor) {
  return static_cast<int64_t>(round(static_cast<double>(dividend) / static_cast<double>(divisor)));
}

Sample random_leaf(std::mt19937_64& random) {
  const uint64_t kind = random() % 3;
  const int64_t number = static_cast<int64_t>(random() % 12) - 3;
  Sample leaf{kind == 0 ? a : kind == 1 ? b : number, {}};
  for (int64_t i = 0; i < side * side; ++i) {
    leaf.values.push_back(kind == 0 ? i / side : kind == 1 ? i % side : number);
  }
  return leaf;
}

Sample random_sample(std::mt19937_64& random, int depth) {
  if (depth == 0 || random() % 5 == 0) return random_leaf(random);
  const Sample lhs = random_sample(random, depth - 1);
  const Sample rhs = random_sample(random, static_cast<int>(random() % depth));
  const auto joined = [&](const Size& size, const auto& function) {
    Sample result{size, lhs.values};
    std::ranges::transform(lhs.values, rhs.values, result.values.begin(), function);
    return result;
  };
  const Size& x = lhs.size;
  const Size& y = rhs.size;
  switch (random() % (std::ranges::count(rhs.values, 0) > 0 ? 5 : 9)) {
    case 0: return joined(x + y, std::plus());
    case 1: return joined(x - y, std::minus());
    case 2: return joined(x * y, std::multiplies());
    case 3: return joined(min(x, y), std::ranges::min);
    case 4: return joined(max(x, y), std::ranges::max);
    case 5: return joined(ceil_div(x, y), std::bind_front(rounded, ::ceil));
    case 6: return joined(floor_mod(x, y), [](int64_t p, int64_t q) { return (p % q + q) % q; });
    default: return joined(floor_div(x, y), std::bind_front(rounded, ::floor));
  }
}

std::vector<Sample> samples(uint64_t seed) {
  std::mt19937_64 random(seed);
  std::vector<Sample> result(3000);
  for (Sample& sample : result) sample = random_sample(random, 4);
  return result;
}

TEST(Size, CanonicalFormsKeepTheValue) {
  for (const auto& [size, values] : samples(1)) {
    for (int64_t i = 0; i < side * side; ++i) {
      ASSERT_EQ(evaluate(size, point(i)), values[i]) << to_string(size) << " at point " << i;
    }
    const Size half_known = substitute(size, {{"a", Size(2)}});
    ASSERT_EQ(evaluate(half_known, {{"b", 3}}), values[2 * side + 3]) << to_string(size);
  }
}

TEST(Size, ProofsAreSound) {
  int proved = 0;
  for (const auto& [size, values] : samples(2)) {
    // The tightest claim that is false.
    const int64_t least = std::ranges::min(values);
    ASSERT_FALSE(provably_nonnegative(size - least - 1)) << to_string(size);
    proved += !size.is_constant() && provably_nonnegative(size - least) ? 1 : 0;
  }
  EXPECT_GT(proved, 500);
}

TEST(Size, DivisionRecombines) {
  const std::vector<Sample> all = samples(3);
  for (size_t i = 0; i + 1 < all.size(); i += 2) {
    const Size& dividend = all[i].size;
    const Size& divisor = all[i + 1].size;
    const auto [quotient, remainder] = divide(dividend, divisor);
    ASSERT_EQ(to_string(quotient * divisor + remainder), to_string(dividend));
  }
  EXPECT_EQ(exact_div(a * a - b * b, a + b), a - b);
  EXPECT_EQ(exact_div(6 * a + 3, 2), std::nullopt);
}

TEST(Size, EqualFormulasHaveOneForm) {
  EXPECT_EQ((a + b) * (a - b), a * a - b * b);
  EXPECT_EQ(hash_of((a + 1) * b), hash_of(b + b * a));
  EXPECT_EQ(floor_div(4 * a + 6, 4), a + 1);
  EXPECT_EQ(floor_div(floor_div(a, 2), 3), floor_div(a, 6));
  EXPECT_EQ(floor_div(12 * a * b, 3 * b), 4 * a);
  EXPECT_EQ(min(a, b), min(b, a));
  EXPECT_EQ(max(a + 1, floor_div(a, 2)), a + 1);
  EXPECT_EQ(broadcast_size(broadcast_size(a, b), a), broadcast_size(b, a));
  EXPECT_TRUE((a - a).is_constant());
}

TEST(Size, Prints) {
  EXPECT_EQ(to_string(2 * a + floor_div(b, 4) - 1), "2*a + floordiv(b, 4) - 1");
  EXPECT_EQ(to_string(Shape{-Size::symbol("batch size"), 0}), R"([-"batch size", 0])");
}

TEST(Size, Errors) {
  EXPECT_THAT([] { evaluate(a, {}); }, ThrowsMessage<Error>(StrEq("the size 'a' has no value")));
  EXPECT_THAT([] { evaluate(a * a, {{"a", 1LL << 32}}); },
              ThrowsMessage<Error>(StrEq("the size 4294967296 * 4294967296 is too large")));
  const Requirement requirement{Requirement::Kind::BroadcastsTo, a, 4, "node 'sum'"};
  check(requirement, {{"a", 1}});
  check(requirement, {{"a", 4}});
  EXPECT_THAT([&] { check(requirement, {{"a", 2}}); },
              ThrowsMessage<Error>(StrEq("node 'sum': the size a = 2 must be 1 or equal 4")));
}

// Each step is n -> max(n - 1, 0) + floordiv(n, 1000) + 1, whose formula doubles if it is written
// out.
Size long_chain(int steps, int64_t& value) {
  Size size = a;
  for (int step = 0; step < steps; ++step) {
    size = kept_small(max(size - 1, 0) + min(floor_div(size, 1000), 2) + 1);
    value = std::max<int64_t>(value - 1, 0) + std::min<int64_t>(value / 1000, 2) + 1;
  }
  return size;
}

TEST(DerivedSizes, KeepAChainSmallAndItsValue) {
  int64_t value = 1500;
  const Size size = long_chain(50'000, value);
  EXPECT_LE(parts_of(size), 24);
  EXPECT_EQ(evaluate(size, {{"a", 1500}}), value);
  EXPECT_TRUE(mentions(size, "a"));
  EXPECT_FALSE(is_known(size, {{"b", 1}}));
}

TEST(DerivedSizes, AreEqualWhereTheirFormulasAre) {
  int64_t value = 1500;
  const Size size = long_chain(100, value);
  const std::map<std::string, Size> fixed{{"a", 1500}};
  EXPECT_EQ(substitute(size, fixed), value);
  EXPECT_EQ(size, long_chain(100, value));
  EXPECT_NE(size, long_chain(101, value));
  EXPECT_EQ(substitute(substitute(size, {{"a", b}}), {{"b", a}}), size);
}

TEST(DerivedSizes, ShowTheirFormulasToAProof) {
  EXPECT_TRUE(provably_at_most(derived(min(a, b)), a));
  EXPECT_FALSE(provably_at_most(a, derived(min(a, b))));
}

}  // namespace
}  // namespace gw
