// Each anchor's loop nest, at sizes on both sides of its tiles, bands, layers and blocks.
#include <elf.h>

#include "target/target.h"
#include "tests/support/compiled.h"

namespace gw {
namespace {

const CompileOptions unsplit{.split_reduce_size = -1};

std::string matmul_text(const std::string& m, const std::string& k, const std::string& n,
                        const std::string& dtype = "f32") {
  return fmt::format("a = input {3}[{0}, {1}]\nb = input {3}[{1}, {2}]\ny = matmul a b\nreturn y",
                     m, k, n, dtype);
}

TEST(MatMul, AtDynamicSizes) {
  std::vector<Bindings> sizes;
  for (int64_t m = 1; m <= 17; ++m) sizes.push_back({{"m", m}, {"k", 9}, {"n", 2 * m + 15}});
  for (const int64_t edge : {255, 256, 257, 513, 1031}) {
    sizes.push_back({{"m", edge}, {"k", 5}, {"n", 19}});
    sizes.push_back({{"m", 7}, {"k", edge}, {"n", 19}});
    sizes.push_back({{"m", 7}, {"k", 5}, {"n", edge}});
  }
  sizes.push_back({{"m", 530}, {"k", 530}, {"n", 530}});
  expect_kernels("matmul", matmul_text("m", "k", "n"), sizes);
}

TEST(MatMul, AtStaticSizesWithEachKindOfRightOperand) {
  for (const auto& [m, k, n] : {std::array{1, 1, 1},
                                {1, 1000, 1001},
                                {5, 7, 1},
                                {6, 384, 16},
                                {7, 385, 17},
                                {13, 1031, 25},
                                {517, 33, 263},
                                {67, 2053, 49}}) {
    for (const char* weights : {"b = input f32[{0}, {1}]", "b = constant f32[{0}, {1}] random 1",
                                "t = constant f32[{1}, {0}] random 1\nb = transpose t [1, 0]"}) {
      const bool is_thin = m == 1 && k > 1 && std::string_view(weights).starts_with("b = input");
      expect_kernels(is_thin ? "reduce" : "matmul",
                     fmt::format("a = input f32[{}, {}]\n{}\ny = matmul a b\nreturn y", m, k,
                                 fmt::format(fmt::runtime(weights), k, n)));
    }
  }
}

TEST(MatMul, InOtherElementTypes) {
  for (const char* dtype : {"f64", "i32", "i64"}) {
    expect_kernels("matmul", matmul_text("13", "401", "21", dtype));
  }
  for (const auto& [dtype, last_place] : {std::pair{"f16", 0x1p-10}, {"bf16", 0x1p-7}}) {
    const Compiled compiled(matmul_text("13", "401", "21", dtype));
    compiled.expect_values(compiled.inputs(), last_place);
  }
}

TEST(Conv, OverGeometriesAndGroups) {
  struct Case {
    const char* input;
    const char* weights;
    const char* options;
  };
  for (const auto& [input, weights, options] : {
           Case{"1, 37, 41, 3", "7, 7, 3, 20", "strides=[2, 2] before=[3, 3] after=[3, 3]"},
           {"2, 7, 7, 131", "3, 3, 131, 37", "before=[1, 1] after=[1, 1]"},
           {"1, 5, 5, 401", "3, 3, 401, 270", ""},
           {"1, 70, 131, 17", "3, 3, 17, 9", "dilations=[2, 3] before=[2, 0] after=[0, 5]"},
           {"1, 9, 17, 24", "1, 7, 24, 33", "before=[0, 3] after=[0, 3]"},
           {"3, 11, 11, 19", "1, 1, 19, 50", "strides=[2, 3]"},
           {"1, 2, 2, 4", "5, 5, 4, 3", "before=[6, 6] after=[6, 6]"},
           {"1, 10, 10, 15", "3, 3, 5, 57", "groups=3 before=[1, 1] after=[1, 1]"},
           {"1, 10, 10, 6", "3, 3, 1, 12", "groups=6"},
           {"2, 29, 31, 37", "3, 3, 1, 37", "groups=37 strides=[2, 2] before=[1, 1] after=[1, 1]"},
           {"1, 12, 12, 16", "9, 9, 1, 16", "groups=16 before=[4, 4] after=[4, 4]"},
           {"1, 9, 29, 600", "5, 5, 1, 600", "groups=600 before=[2, 2] after=[2, 2]"},
           {"1, 3, 40, 20", "2, 13, 1, 20", "groups=20 before=[1, 30] after=[0, 6]"},
           {"1, 5, 3, 128", "3, 3, 1, 128",
            "groups=128 dilations=[1, 2] before=[1, 2] after=[1, 0]"},
           {"2, 9, 19, 132", "3, 3, 4, 132", "groups=33 before=[1, 1] after=[1, 1]"},
           {"1, 9, 20, 501", "3, 3, 3, 501",
            "groups=167 strides=[2, 2] before=[1, 1] after=[1, 1]"},
           {"1, 6, 11, 32", "3, 2, 16, 32", "groups=2 before=[1, 1] after=[1, 1]"},
           {"1, 6, 11, 14", "1, 3, 2, 35", "groups=7 before=[0, 1] after=[0, 1]"},
           {"2, 50, 64", "4, 1, 64", "groups=64 before=[3] after=[0]"},
           {"2, 601, 5", "4, 5, 18", "strides=[3] before=[2] after=[1]"},
           {"1, 5, 6, 7, 3", "2, 3, 3, 3, 10", "before=[1, 1, 1] after=[0, 1, 1]"},
       }) {
    for (const char* source : {"input f32[{}]", "constant f32[{}] random 1"}) {
      expect_kernels("conv",
                     fmt::format("x = input f32[{}]\nw = {}\ny = conv x w {}\nreturn y", input,
                                 fmt::format(fmt::runtime(source), weights), options));
    }
  }
}

const std::vector<Bindings> images{{{"n", 1}, {"h", 1}, {"w", 1}},
                                   {{"n", 3}, {"h", 7}, {"w", 2}},
                                   {{"n", 1}, {"h", 3}, {"w", 701}},
                                   {{"n", 2}, {"h", 67}, {"w", 45}}};

TEST(Conv, AtDynamicSizes) {
  for (const auto& [depth, groups] : {std::pair{21, 1}, {1, 21}, {3, 7}}) {
    expect_kernels("conv",
                   fmt::format(R"(
      x = input f32[n, h, w, 21]
      weights = constant f32[3, 3, {}, 21] random 1
      y = conv x weights strides=[2, 1] before=[1, 1] after=[1, 1] groups={}
      return y)",
                               depth, groups),
                   images);
  }
}

TEST(Window, OverReductionsAndGeometries) {
  for (const char* reduction : {"sum", "max", "min"}) {
    for (const char* window : {"[3, 3] strides=[2, 2] before=[1, 1] after=[1, 1]",
                               "[2, 3] dilations=[2, 2] before=[2, 2] after=[0, 2]",
                               "[8, 8] strides=[5, 3] before=[4, 4] after=[3, 3]"}) {
      expect_kernels("window",
                     fmt::format("x = input f32[n, h, w, 19]\ny = window {} x {}\nreturn y",
                                 reduction, window),
                     images);
    }
  }
  expect_kernels("window", "x = input u8[2, 99, 3]\ny = window max x [4] strides=[3]\nreturn y");
  expect_kernels("window", "x = input f32[1, 5, 6, 7, 9]\ny = window sum x [2, 3, 2]\nreturn y");
}

TEST(Reduce, ASoftmaxHasTheSameBitsInEveryPass) {
  const Compiled compiled("x = input f32[200, 100]" + softmax_text("p", "x", 1) + R"(
    least = reduce min p [1]
    y = sub p least
    return y)");
  EXPECT_EQ(std::ranges::count(doubles_of(compiled.run(compiled.inputs())[0]), 0), 200);
}

TEST(Reduce, AlongAndAcrossRowsOfEachLength) {
  std::vector<Bindings> sizes;
  for (const int64_t length : {0, 1, 7, 8, 9, 31, 32, 33, 127, 129, 1025, 4097, 16411}) {
    sizes.push_back({{"m", 3}, {"n", length}});
    sizes.push_back({{"m", length}, {"n", 35}});
  }
  for (const int axis : {0, 1}) {
    expect_kernels("reduce",
                   fmt::format(R"(
      x = input f32[m, n]
      counts = input i32[m, n]
      flags = input bool[m, n]
      positive = add x 1
      a = reduce sum positive [{0}]
      b = reduce max x [{0}]
      c = reduce min x [{0}]
      odd = or counts 1
      d = reduce product odd [{0}]
      e = reduce min flags [{0}]
      return a, b, c, d, e)",
                               axis),
                   sizes, unsplit);
  }
}

bool runs_here(const std::string& arch) {
  const Target target = find_target(arch);
  const Target host = find_target("native");
  return target.machine == host.machine && target.features.size() <= host.features.size();
}

TEST(Architectures, EachCompilesEveryKindOfKernel) {
  const std::string text = R"(
    x = input f16[n, 9, 9, 5]
    w = constant f32[3, 3, 5, 21] random 1
    wide = cast x f32
    c = conv wide w before=[1, 1] after=[1, 1]
    e = erf c
    pooled = window max e [3, 3] strides=[2, 2]
    tokens = reshape pooled [n, 16, 21]
    v = constant f32[21, 21] random 2
    projected = matmul tokens v
    q = mul projected 0.1
    keys = transpose q [0, 2, 1]
    s = matmul q keys)" + softmax_text("p", "s", 2) +
                           R"(
    mixed = matmul p tokens
    total = reduce sum mixed [2]
    y = sin total
    left = rem wide 0.375
    narrow = cast wide bf16
    return mixed, y, left, narrow)";
  for (const std::string arch : {"x86-64", "x86-64-v2", "x86-64-v3", "x86-64-v4", "armv8-a"}) {
    SCOPED_TRACE(arch);
    const Compiled compiled(text, {.arch = arch});
    EXPECT_EQ(compiled.kinds(), "pointwise pointwise conv window matmul attention reduce");
    constexpr size_t elf_machine_offset = 18;
    EXPECT_EQ(static_cast<int>(compiled.package().code.at(elf_machine_offset)),
              arch == "armv8-a" ? EM_AARCH64 : EM_X86_64);
    if (runs_here(arch)) compiled.expect_values(compiled.inputs({{"n", 3}}));
  }
}

}  // namespace
}  // namespace gw
