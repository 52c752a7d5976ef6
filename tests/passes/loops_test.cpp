// What leaves a loop's body, and what must stay in it.
#include "tests/passes/expect_rewrite.h"

namespace gw {
namespace {

using testing::HasSubstr;
using testing::Not;

const Loop& loop_in(const Graph& graph) {
  for (const Value value : graph.values()) {
    if (const auto* loop = value.as<Loop>()) return *loop;
  }
  throw std::logic_error("the graph has no loop");
}

const Graph& body_of(const Graph& graph) { return *loop_in(graph).bodies[0]; }

// Also checks the value with no trips, one and several.
Graph optimised_loop(const std::string& text) {
  const Graph graph = parse_graph(text);
  for (const int64_t n : {0, 1}) optimised(graph, {{"n", n}, {"m", 2}});
  return optimised(graph, {{"n", 5}, {"m", 2}});
}

// n trips of `lines`, which make `next` from the carried `h` and the captured `rows` and `other`.
std::string recurrence(const std::string& lines, const std::string& go_on = "yes") {
  return fmt::format(R"(
    x = input f32[n, 2, 4]
    y = input f32[m, 4]
    first = input f32[2, 4]
    trips = size n
    starts = constant bool[] 1
    {{
      trip = input i64[]
      h = input f32[2, 4]
      rows = input f32[n, 2, 4]
      other = input f32[m, 4]
      yes = constant bool[] 1
      w = constant f32[4, 4] random 1
      {}
      return {}, next
    }}
    all = loop trips starts first x y carried=1 results=[f32[2, 4]]
    last = part all 0
    return last)",
                     lines, go_on);
}

TEST(Loops, CarriedWeightsBecomeConstantsOfTheBody) {
  const Graph graph = optimised_loop(R"(
    x = input f32[n]
    first = input f32[2, 4]
    weights = constant f32[4, 4] random 1
    trips = size n
    starts = constant bool[] 1
    {
      trip = input i64[]
      h = input f32[2, 4]
      w = input f32[4, 4]
      yes = constant bool[] 1
      next = matmul h w
      turned = transpose w [1, 0]
      same = transpose turned [1, 0]
      return yes, next, same
    }
    all = loop trips starts first weights carried=2 results=[f32[2, 4], f32[4, 4]]
    last = part all 0
    kept = part all 1
    return last, kept)");
  EXPECT_EQ(loop_in(graph).carried, 1);
  EXPECT_EQ(body_of(graph).inputs().size(), 2);
  EXPECT_TRUE(body_of(graph).outputs()[1].value.operand(1).as<Constant>());
}

TEST(Loops, CountersFollowFromTheTripAndUnusedValuesGo) {
  const Graph graph = optimised_loop(R"(
    x = input f32[n]
    from = input i32[]
    idle = input f32[3]
    trips = size n
    starts = constant bool[] 1
    {
      trip = input i64[]
      i = input i32[]
      unused = input f32[3]
      yes = constant bool[] 1
      next = add i 3
      negated = neg unused
      return yes, next, negated, i as row
    }
    all = loop trips starts from idle carried=2 results=[i32[], f32[3], i32[n]]
    counts = part all 2
    return counts)");
  EXPECT_EQ(loop_in(graph).carried, 0);
}

TEST(Loops, WorkOnCapturedValuesMovesOut) {
  const Graph graph = optimised_loop(recurrence(R"(
    keys = matmul other w
    total = reduce sum keys [0]
    sum = add h total
    next = tanh sum)"));
  EXPECT_EQ(ops_of(body_of(graph)), "broadcast add tanh");
}

TEST(Loops, WhatCanFailStaysForALoopOfNoTrips) {
  // With n = 0, both the index and the slice are out of range.
  const Graph graph = optimised_loop(recurrence(R"(
    length = size n
    back = sub length 1
    picked = gather rows back axis=0
    sliced = slice rows [0, 0, 0] [1, 2, 4]
    raised = exp sliced
    flat = reshape raised [2, 4]
    both = add picked flat
    next = add h both)"));
  EXPECT_THAT(ops_of(body_of(graph)), testing::AllOf(HasSubstr("gather"), HasSubstr("exp")));
}

TEST(Loops, WorkOfASizeFromInsideStays) {
  const Graph graph = optimised_loop(recurrence(R"(
    count = read_size trip k
    positions = iota k
    numbers = cast positions f32
    waves = sin numbers
    total = reduce sum waves [0]
    next = add h total)"));
  EXPECT_THAT(ops_of(body_of(graph)), HasSubstr("sin"));
}

TEST(Loops, DequantisingStaysWithItsProduct) {
  const Graph graph = optimised_loop(recurrence(R"(
    codes = constant i8[4, 2048] random 2
    wide = cast codes f32
    scales = constant f32[1, 2048] random 3
    weights = mul wide scales
    product = matmul h weights
    best = reduce max product [1]
    squashed = tanh best
    next = add h squashed)"));
  EXPECT_THAT(ops_of(body_of(graph)), HasSubstr("cast mul matmul"));
}

constexpr const char* projected_row = R"(
  row = gather rows trip axis=0
  product = matmul row w
  sum = add h product
  next = tanh sum)";

TEST(Loops, ProductsOfEachTripsRowBecomeOne) {
  const Graph graph = optimised_loop(recurrence(projected_row));
  EXPECT_EQ(ops_of(body_of(graph)), "gather add tanh");
  EXPECT_THAT(ops_of(graph), HasSubstr("matmul"));
}

TEST(Loops, ALoopThatMayStopEarlyKeepsItsProducts) {
  const std::string stop = R"(
    most = reduce max next [0, 1]
    number = reshape most []
    more = less number 0.5)";
  const Graph graph = optimised_loop(recurrence(projected_row + stop, "more"));
  EXPECT_THAT(ops_of(graph), Not(HasSubstr("matmul")));
}

// Each trip adds a column to the next three of `sums`, and stacks `shown`.
std::string accumulation(const std::string& shown) {
  return fmt::format(R"(
    x = input f32[n, 2, 3]
    first = input f32[2, 40]
    trips = size n
    starts = constant bool[] 1
    {{
      trip = input i64[]
      sums = input f32[2, 40]
      rows = input f32[n, 2, 3]
      more = less trip 3
      row = gather rows trip axis=0
      offsets = iota 3
      places = add offsets trip
      next = scatter sums row places axis=1 reduction=sum
      peak = reduce max {} [0, 1]
      return more, next, peak
    }}
    all = loop trips starts first x carried=1 results=[f32[2, 40], f32[t, 1, 1]] defines=[t]
    last = part all 0
    peaks = part all 1
    return last, peaks)",
                     shown);
}

TEST(Loops, ScattersIntoACarriedValueBecomeOneAfterwards) {
  const Graph graph = optimised_loop(accumulation("row"));
  EXPECT_EQ(loop_in(graph).carried, 0);
  EXPECT_THAT(ops_of(graph), HasSubstr("scatter"));
}

TEST(Loops, AValueThatTheTripsReadStaysCarried) {
  for (const char* shown : {"sums", "next"})
    EXPECT_EQ(loop_in(optimised_loop(accumulation(shown))).carried, 1) << shown;
}

}  // namespace
}  // namespace gw
