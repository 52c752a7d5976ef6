#include "graph/text.h"

#include <gmock/gmock.h>

#include <set>

#include "base/error.h"

namespace gw {
namespace {

TEST(Text, EveryOpRoundTrips) {
  const std::string text = R"(metadata "note" "two\nlines, \"quoted\" # \\"
require n <= 512 "positions"
require "past length" broadcasts_to n ""
require 2*n == max(n, 3) + 1 "odd"
x = input f32[n, 6, 4]
"input:0" = input i64["past length"]
w = constant f32[2, 2, 2] [0.1, -0, inf, -inf, nan, 1e-45, 3.4028235e+38, 7]
wide = constant f64[] 0.30000000000000004
huge = constant u64[2] [18446744073709551615, 0]
none = constant bool[0] []
fill = constant f32[] 0
i = iota floordiv(n, 2) + min(n, 7)
s = size n*n - 2*n - 1
"inf" = cast x bf16
sum = add x x
r = reshape x [n, 24, 1]
t = transpose x [2, 0, 1]
b = broadcast r [n, 24, 5]
part = slice x [0, 5, 0] [n, 3, 4] steps=[1, -2, 1]
p = pad x fill [0, n, 0] [0, 0, 1]
axis = concat x sum axis=1
g = gather axis "input:0" axis=2
m = reduce product x [0, 2]
pool = window max x [2] strides=[2] before=[1]
u = transpose x [0, 2, 1]
dot = matmul x u
half_dot = matmul x u operands=f16
y = conv x w dilations=[2] after=[n] groups=2
half_conv = conv x w groups=2 operands=bf16
put = scatter axis g "input:0" axis=2 reduction=sum
running = scan max x axis=1
order = sort x descending=1
best = sort x count=2
limit = size 3
kept = suppress x u limit fill defines=boxes
terms = fourier r inverse=1 onesided=1
found = read_size limit k
yes = constant bool[] 1
{
  a = input f32[]
  return a
}
{
  a = input f32[]
  b = neg a
  return b
}
choice = if yes fill results=[f32[]]
chosen = part choice 0
{
  trip = input i64[]
  a = input f32[]
  more = constant bool[] 1
  return more, a
}
repeated = loop limit yes chosen carried=1 results=[f32[]]
return y, x as copy, y as "y again"
)";
  const Graph graph = parse_graph(text);
  EXPECT_EQ(to_text(graph), text);
  std::set<size_t> kinds;
  for (const Value value : graph.values()) kinds.insert(value.op().index());
  EXPECT_EQ(kinds.size(), std::variant_size_v<Op>);
}

TEST(Text, LiteralsAndBroadcastsBecomeNodesOfTheirLine) {
  const Graph graph = parse_graph("x = input i8[n]  # A comment.\r\n\r\ny = max x -3\r\nreturn y");
  EXPECT_EQ(to_text(graph), R"(x = input i8[n]
v1 = constant i8[] -3
v2 = reshape v1 [1]
v3 = broadcast v2 [n]
y = max x v3
return y
)");
  EXPECT_EQ(graph.values()[1].sources(), Sources{"y"});
}

TEST(Text, RandomConstantsAreSeededAndLargeOnesElided) {
  const auto random = [](int seed) {
    return parse_graph(fmt::format("w = constant f32[8, 8] random {}", seed));
  };
  EXPECT_EQ(to_text(random(1)), "w = constant f32[8, 8] ...\n");
  EXPECT_EQ(parse_graph(to_text(random(1), 64)).values()[0].op(), random(1).values()[0].op());
  EXPECT_NE(random(1).values()[0].op(), random(2).values()[0].op());
}

TEST(Text, OnlyAProductOfF32HasAnOperandTypeWhichIsA16BitFloatOrI8) {
  for (const auto& [type, operands] : {std::pair{"f32", "u8"}, {"f16", "f16"}, {"i32", "bf16"}}) {
    const std::string text =
        fmt::format("x = input {}[2, 2]\ny = matmul x x operands={}", type, operands);
    EXPECT_THAT([&] { parse_graph(text); },
                testing::ThrowsMessage<Error>(testing::HasSubstr("can't round its operands")));
  }
}

TEST(Text, AMatMulKeepsTheTypeThatItAccepts) {
  const std::string text =
      "x = input f32[2, 2]\ny = matmul x x operands=f16 accepts=i8\nreturn y\n";
  EXPECT_EQ(to_text(parse_graph(text)), text);
}

TEST(Text, ErrorsNameTheLine) {
  const std::map<std::string, std::string> errors{
      {"y = neg z", "'z' is not defined"},
      {"x = neg x", "'x' is defined twice"},
      {"y = softmax x", "there is no op 'softmax'"},
      {"y = input f8[2]", "there is no element type 'f8'"},
      {"y = reshape x [2", "expected ']', but the line ends"},
      {"y = reshape x [2] twice", "expected the end of the line, but found 'twice'"},
      {"y = reduce mean x [0]", "expected sum, product, max or min, but found 'mean x [0]'"},
      {"y = add x 0.5", "'0.5' is not a value of type i8"},
      {"y = add x 300", "300 doesn't fit i8"},
      {"y = constant f32[2] [1]", "f32[2] needs 2 values, but got 1"},
      {"y = constant f32[n] 1", "a constant needs fixed sizes, but got f32[n]"},
      {"y = constant f32[99] ...", "expected '[', but found '...'"},
      {"y = neg \"x", "expected '\"', but the line ends"}};
  for (const auto& error : errors) {
    EXPECT_THAT([&] { parse_graph("x = input i8[2]\n" + error.first); },
                testing::ThrowsMessage<Error>(testing::StrEq("line 2: " + error.second)));
  }
}

}  // namespace
}  // namespace gw
