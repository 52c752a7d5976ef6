// The rules for views, indexing and algebra.
#include "tests/passes/expect_rewrite.h"

namespace gw {
namespace {

const std::string x = "x = input f32[n, 3, 4]";

TEST(Views, IdleViewsGo) {
  for (const char* view : {"reshape x [n, 3, 4]", "broadcast x [n, 3, 4]", "transpose x [0, 1, 2]",
                           "slice x [0, 0, 0] [n, 3, 4]", "pad x 1 [0, 0, 0] [0, 0, 0]",
                           "concat x axis=1", "reduce sum x []"}) {
    expect_removed(x, std::string("y = ") + view);
  }
  expect_kept(x, "y = slice x [0, 2, 0] [n, 3, 4] steps=[1, -1, 1]");
  expect_kept("x = input f32[3, 3]", "y = transpose x [1, 0]");
}

TEST(Views, NeighboursMerge) {
  expect_rewrite(x, "r = reshape x [3*n, 4]\ny = reshape r [n, 12]", "y = reshape x [n, 12]");
  expect_removed(x, "t = transpose x [1, 2, 0]\ny = transpose t [2, 0, 1]");
  expect_rewrite(x, "t = transpose x [1, 2, 0]\ny = transpose t [0, 2, 1]",
                 "y = transpose x [1, 0, 2]");
  expect_rewrite("x = input f32[1, 1]", "b = broadcast x [1, 4]\ny = broadcast b [2, 4]",
                 "y = broadcast x [2, 4]");
  expect_rewrite("x = input f32[20]",
                 "s = slice x [18] [8] steps=[-2]\ny = slice s [1] [3] steps=[3]",
                 "y = slice x [16] [3] steps=[-6]");
}

TEST(Views, TransposeOfUnitAxesIsAReshape) {
  expect_rewrite("x = input f32[n, 1, 4]", "y = transpose x [0, 2, 1]", "y = reshape x [n, 4, 1]");
  expect_kept("x = input f32[n, 1, 4]", "y = transpose x [2, 1, 0]");
}

TEST(Views, MoveInsideBroadcasts) {
  const std::string start = "x = input f32[n, 1, 4]\nb = broadcast x [n, 6, 4]";
  expect_rewrite(start, "y = transpose b [2, 1, 0]",
                 "t = transpose x [2, 1, 0]\ny = broadcast t [4, 6, n]");
  expect_rewrite(start, "y = reshape b [1, n, 2, 3, 2, 2, 1]",
                 "r = reshape x [1, n, 1, 1, 2, 2, 1]\ny = broadcast r [1, n, 2, 3, 2, 2, 1]");
  expect_rewrite(start, "y = slice b [0, 2, 1] [n, 3, 2]",
                 "s = slice x [0, 0, 1] [n, 1, 2]\ny = broadcast s [n, 3, 2]");
  expect_rewrite(start, "y = exp b", "e = exp x\ny = broadcast e [n, 6, 4]");
  expect_kept(start, "y = reshape b [n, 24]");
  expect_kept(start, "z = input f32[1, 6, 1]\ny = add b z");
}

TEST(Views, ASizeThatMayBeOneStaysUndecided) {
  const std::string start = "x = input f32[m, 2]\nz = input f32[n]\nb = broadcast x [n, 2]\n";
  for (const char* view : {"y = slice b [1, 0] [2, 2]", "y = reshape b [2*n]",
                           "y = reshape b [1, n, 2]", "y = slice b [0, 1] [n, 1]", "y = neg b"}) {
    for (const int m : {1, 3}) {
      optimised(parse_graph(start + view + "\nreturn y"), {{"n", 3}, {"m", m}});
    }
  }
}

TEST(Indexing, SliceOfConcat) {
  const std::string start = "x = input f32[n]\nz = input f32[4]\nc = concat z x z";
  expect_removed(start, "y = slice c [4] [n]");
  expect_rewrite(start, "y = slice c [n + 7] [2] steps=[-2]", "y = slice z [3] [2] steps=[-2]");
  expect_kept(start, "y = slice c [3] [2]");
}

TEST(Indexing, EmptyOperandsGo) {
  expect_rewrite(x + "\ne = input f32[n, 0, 4]", "y = concat e x e x axis=1",
                 "y = concat x x axis=1");
  expect_rewrite("x = input f32[0, 2]", "y = exp x", "y = constant f32[0, 2] []");
}

TEST(Indexing, GatherOfARangeIsASlice) {
  expect_rewrite(x, "i = constant i64[] -1\ny = gather x i",
                 "s = slice x [n - 1, 0, 0] [1, 3, 4]\ny = reshape s [3, 4]");
  expect_rewrite(x, "i = constant i32[2] [1, 2]\ny = gather x i axis=2",
                 "y = slice x [0, 0, 1] [n, 3, 2]");
  const std::string table = "x = input f32[8, 2]\nz = input f32[n]";
  expect_rewrite(table, "i = iota n\ny = gather x i", "y = slice x [0, 0] [n, 2]");
  expect_rewrite(table, R"(all = constant i64[1, 6] [0, 1, 2, 3, 4, 5]
                           i = slice all [0, 1] [1, n]
                           b = broadcast i [5, n]
                           y = gather x b)",
                 "s = slice x [1, 0] [n, 2]\ny = broadcast s [5, n, 2]");
  expect_kept(x, "i = constant i64[2] [-1, 0]\ny = gather x i axis=1");
  expect_rewrite(x, "i = constant i64[2] [0, 2]\ny = gather x i axis=1",
                 "y = slice x [0, 0, 0] [n, 2, 4] steps=[1, 2, 1]");
  expect_kept(x, "i = constant i64[3] [0, 2, 3]\ny = gather x i axis=2");
  expect_kept(x, "i = constant i64[2] [-1, 1]\ny = gather x i axis=2");
}

TEST(Indexing, GatherOfAGridIsAView) {
  const std::string start = R"(x = input f32[n, n]
                               i = iota n
                               column = reshape i [n, 1]
                               rows = broadcast column [n, n]
                               columns = broadcast i [n, n])";
  expect_removed(start, "y = gather x rows columns");
  expect_ops(start + "\ny = gather x columns rows\nreturn y",
             "iota reshape broadcast reshape broadcast gather");
  expect_ops(start + "\ny = gather x i i\nreturn y", "iota gather");
  expect_rewrite(x, "i = constant i64[2] [2, 0]\nb = broadcast i [5, 2]\ny = gather x b axis=2",
                 "i = constant i64[1, 2] [2, 0]\ng = gather x i axis=2\n"
                 "y = broadcast g [n, 3, 5, 2]");
}

TEST(Indexing, ReduceSkipsUnitAxes) {
  expect_removed("x = input f32[n, 1]", "y = reduce max x [1]");
  expect_rewrite("x = input f32[n, 1]", "y = reduce sum x [0, 1]", "y = reduce sum x [0]");
}

TEST(Indexing, ManyShortRunsAreReducedAcrossFirst) {
  expect_rewrite("x = input f32[70, 5, 8]", "y = reduce max x [0, 2]",
                 "r = reduce max x [0]\ny = reduce max r [2]");
  expect_kept("x = input f32[70, 5, 64]", "y = reduce max x [0, 2]");
  expect_kept("x = input f32[7, 5, 8]", "y = reduce max x [0, 2]");
  expect_kept("x = input f32[70, 5, 8]", "r = reduce max x [0, 2]\ny = sub x r");
}

TEST(Indexing, PadFoldsOnlyIfItReadsAsPadding) {
  const std::string start = "x = input f32[n, 5, 2]\nw = constant f32[3, 2, 2] random 1";
  const auto pad = [](const std::string& fill) {
    return "p = pad x " + fill + " [0, 1, 0] [0, 2, 0]\n";
  };
  expect_rewrite(start, pad("0") + "y = conv p w before=[1]", "y = conv x w before=[2] after=[2]");
  expect_rewrite(start, pad("0") + "y = window sum p [2]",
                 "y = window sum x [2] before=[1] after=[2]");
  expect_rewrite(start, pad("-inf") + "y = window max p [2]",
                 "y = window max x [2] before=[1] after=[2]");
  expect_rewrite(start,
                 "p = pad x 0 [0, 0, 1] [0, 0, 0]\nt = transpose p [0, 2, 1]\n"
                 "y = window sum t [2]",
                 "t = transpose x [0, 2, 1]\ny = window sum t [2] before=[1]");
  expect_kept(start, pad("0") + "y = window max p [2]");
  expect_kept(start, pad("1") + "y = conv p w");
  expect_kept(start, "p = pad x 0 [0, 1, 1] [0, 0, 0]\ny = window sum p [2]");
}

TEST(Indexing, ConcatsNest) {
  const std::string start = R"(a = input f32[n, 2]
                               b = input f32[n, 2]
                               c = input f32[n, 2]
                               ab = concat a b axis=1
                               other_axis = concat a b c axis=0
                               )";
  const std::string end = "\nreturn ab, abc, abca, other_axis";
  EXPECT_EQ(
      formulas(optimised(start + "abc = concat a b c axis=1\nabca = concat a b c a axis=1" + end)),
      formulas(parse_graph(start + "abc = concat ab c axis=1\nabca = concat abc a axis=1" + end)));
}

TEST(Algebra, NeutralOperandsGo) {
  for (const char* formula : {"mul x 1", "mul 1 x", "add 0 x", "sub x 0", "div x 1", "pow x 1",
                              "max x -inf", "min inf x", "select true x 2", "select false 2 x"}) {
    expect_removed(x, std::string("y = ") + formula);
  }
  expect_removed(x, "ones = constant f32[4] 1\ny = mul x ones");
  expect_removed(x, "m = neg x\ny = neg m");
  expect_removed(x, "c = less x 0\ny = select c x x");
  expect_removed("x = input bool[n]", "a = and x true\nb = or a false\nc = not b\ny = not c");
  expect_removed("x = input u8[n]", "y = and x 255");
  expect_ops("x = input bool[n]\na = and x false\nb = or x true\nreturn a, b", "");
}

TEST(Algebra, KeepsWhatIsNoIdentity) {
  for (const char* formula : {"mul x 0", "sub x x", "div x x", "sub 0 x", "div 1 x", "pow 1 x",
                              "equal x x", "pow x 0.5", "div x 3", "max x -3.4028235e38"}) {
    expect_kept(x, std::string("y = ") + formula);
  }
  expect_kept("x = input i32[n]", "a = and x 1\nb = div a 2\nc = neg b\ny = not c");
  expect_kept(x, "y = div x 1.4e-45");
}

TEST(Algebra, PositionsAreNeverNegative) {
  expect_ops(x + "\ni = iota n\ny = less_equal 0 i\nreturn y", "");
  expect_kept(x, "i = iota n\ny = less_equal 1 i");
  expect_kept(x, "i = iota n\ny = less 0 i");
}

TEST(Algebra, CheaperForms) {
  expect_rewrite("x = input f32[]", "y = div x -8", "y = mul x -0.125");
  expect_rewrite(x, "y = pow x 2", "y = mul x x");
  expect_rewrite(x, "y = pow x 3", "s = mul x x\ny = mul s x");
  expect_rewrite("x = input f32[]", "y = pow x -1", "y = div 1 x");
}

TEST(Algebra, OnlyLosslessCastsMerge) {
  const auto check = [](const auto& expectation, const std::string& from, const std::string& via,
                        const std::string& to) {
    expectation("x = input " + from + "[n]", "c = cast x " + via + "\ny = cast c " + to);
  };
  check(expect_removed, "f16", "f32", "f16");
  check(expect_removed, "bool", "f32", "bool");
  check(expect_removed, "u8", "i16", "u8");
  check(expect_removed, "i16", "f32", "i16");
  check(expect_kept, "f32", "f16", "f32");
  check(expect_kept, "f16", "bf16", "f16");
  check(expect_kept, "f32", "i64", "f32");
  check(expect_kept, "i32", "f32", "i32");
  check(expect_kept, "i8", "u32", "i64");
  check(expect_kept, "i64", "bool", "i64");
  check(expect_kept, "i32", "f64", "i8");
  expect_rewrite("x = input i32[n]", "c = cast x i64\ny = cast c f32", "y = cast x f32");
}

TEST(Algebra, AttentionKeepsItsForm) {
  const std::string attention = R"(t = transpose x [0, 2, 1]
                                   s = matmul x t
                                   peak = reduce max s [2]
                                   d = sub s peak
                                   e = exp d
                                   total = reduce sum e [2]
                                   p = div e total
                                   y = matmul p x)";
  expect_rewrite(x, attention, attention);
}

}  // namespace
}  // namespace gw
