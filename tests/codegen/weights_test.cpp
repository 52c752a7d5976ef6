// Narrow weights, and products of bytes.
#include "target/target.h"
#include "tests/codegen/weight_bytes.h"
#include "tests/support/compiled.h"

namespace gw {
namespace {

using testing::HasSubstr;
using testing::Not;

// Elements that cover [least, most], in no simple order.
std::string codes_text(int64_t count, int least, int most) {
  std::vector<int> codes(count);
  std::mt19937 random(count);
  for (int& code : codes) code = least + static_cast<int>(random() % (most - least + 1));
  return fmt::format("[{}]", fmt::join(codes, ", "));
}

std::vector<std::string> runnable_architectures() {
  const Target native = find_target("native");
  if (native.machine != "x86_64") return {"armv8-a", "native"};
  std::vector<std::string> names{"x86-64", "native"};
  if (native.has("avx2")) names.insert(names.end(), {"x86-64-v2", "x86-64-v3"});
  return names;
}

TEST(Weights, StayNarrowAndAreStoredOnceWhenTied) {
  const std::vector<std::tuple<std::string, std::string, double>> types{
      {"f16", "random 1", 2},
      {"bf16", "random 1", 2},
      {"f8e4m3fn", "random 1", 1},
      {"i8", codes_text(192 * 64, -128, 127), 1},
      {"i4", codes_text(192 * 64, -8, 7), 0.5}};
  for (const auto& [type, elements, bytes] : types) {
    const Compiled compiled = expect_kernels("pointwise matmul",
                                             fmt::format(R"(
      ids = input i64[n]
      table = constant {}[192, 64] {}
      wide = cast table f32
      x = gather wide ids axis=0
      turned = transpose wide [1, 0]
      y = matmul x turned
      return x, y)",
                                                         type, elements),
                                             each("n", {1, 2, 3, 20}));
    EXPECT_EQ(weight_bytes(compiled), 192 * 64 * bytes) << type;
  }
}

TEST(Requantising, DividesOnlyByAShortNumberWhoseTiesAreExact) {
  for (const auto& [divisor, divides] : {std::pair("12", true), {"12.3", false}}) {
    const Graph graph = parse_graph(fmt::format(R"(
      x = input u8[64, 8]
      w = constant i8[8, 32] {}
      sums = matmul x w
      wide = cast sums f32
      scaled = mul wide 2
      biased = add scaled 2
      steps = div biased {}
      whole = round steps
      moved = add whole 101
      y = cast moved u8
      return y)",
                                                codes_text(8 * 32, -128, 127), divisor));
    const Compilation compilation = compile(graph, for_tested_arch({}));
    EXPECT_EQ(to_text(compilation.optimised).find(" = div ") != std::string::npos, divides);
    const NamedTensors inputs = random_inputs(graph);
    EXPECT_EQ(run(Program::load(compilation.package, {}), inputs), interpret(graph, inputs));
  }
}

TEST(Weights, AreStoredOnceForMatmulsOfDifferentHeights) {
  const Compiled compiled = expect_kernels("matmul matmul matmul", R"(
    a = input f32[1, 40]
    b = input f32[20, 40]
    c = input f32[577, 40]
    w = constant f32[40, 48] random 1
    x = matmul a w
    y = matmul b w
    z = matmul c w
    return x, y, z)");
  EXPECT_EQ(weight_bytes(compiled), 40 * 48 * 4);
}

TEST(Weights, AreDecodedInPanelsOfEachWidth) {
  for (const int columns : {16, 32, 48, 64, 80}) {
    for (const std::string type : {"f16", "i8", "i4"}) {
      expect_kernels("matmul",
                     fmt::format(R"(
        x = input f32[n, 64]
        codes = constant {}[64, {}] {}
        w = cast codes f32
        y = matmul x w
        return y)",
                                 type, columns, codes_text(64 * columns, -8, 7)),
                     each("n", {1, 2, 9}));
    }
  }
}

// Depths of several layers, of which some end within an octet, under blocks of each height.
TEST(Weights, AreDecodedLayerByLayer) {
  for (const auto& [type, depth] : std::vector<std::pair<std::string, int>>{
           {"f16", 403}, {"i8", 424}, {"i4", 424}, {"i4", 403}}) {
    for (const std::string rows : {"n", "601"}) {
      const std::string text =
          fmt::format(R"(
        x = input f32[{0}, {1}]
        codes = constant {2}[{1}, 80] {3}
        scales = constant f32[1, 80] random 1
        wide = cast codes f32
        w = mul wide scales
        y = matmul x w
        return y)",
                      rows, depth, type, codes_text(int64_t{depth} * 80, -8, 7));
      expect_kernels("matmul", text, each("n", {3, 4, 5, 6, 7, 8, 23}));
    }
  }
}

TEST(Weights, AreDecodedForEachRowOfAWindow) {
  for (const auto& [type, channels] : std::vector<std::pair<std::string, int>>{
           {"f16", 5}, {"f16", 136}, {"i4", 5}, {"i4", 8}, {"i4", 136}}) {
    expect_kernels("conv",
                   fmt::format(R"(
      x = input f32[1, 7, 9, {0}]
      codes = constant {1}[2, 3, {0}, 40] {2}
      w = cast codes f32
      y = conv x w
      return y)",
                               channels, type, codes_text(int64_t{6} * channels * 40, -8, 7)));
  }
}

TEST(Weights, OfFourBitsMayShareOneZeroPoint) {
  for (const std::string& arch : runnable_architectures()) {
    for (const auto& [type, least, zero] :
         std::vector<std::tuple<std::string, int, int>>{{"u4", 0, 8}, {"i4", -8, -3}}) {
      expect_kernels("matmul",
                     fmt::format(R"(
        x = input f32[n, 64]
        codes = constant {}[64, 96] {}
        wide = cast codes f32
        w = sub wide {}
        y = matmul x w
        return y)",
                                 type, codes_text(64 * 96, least, least + 15), zero),
                     each("n", {1, 2, 9}), {.arch = arch});
    }
  }
}

TEST(Weights, AreDequantisedInBlocksInMergedMatmuls) {
  const auto matrix = [](const std::string& name, int columns) {
    return fmt::format(R"(
      {0}_codes = constant u4[{1}, 3, 32] {2}
      {0}_zeros = constant u4[{1}, 3, 1] {3}
      {0}_scales = constant f32[{1}, 3, 1] random {1}
      {0}_a = cast {0}_codes f32
      {0}_z = cast {0}_zeros f32
      {0}_b = sub {0}_a {0}_z
      {0}_c = mul {0}_b {0}_scales
      {0}_d = reshape {0}_c [{1}, 96]
      {0}_w = transpose {0}_d [1, 0]
      {0} = matmul x {0}_w)",
                       name, columns, codes_text(96 * columns, 0, 15),
                       codes_text(3 * columns, 0, 15));
  };
  const std::string text =
      "x = input f32[n, 96]" + matrix("q", 384) + matrix("k", 192) + "\nreturn q, k";
  for (const std::string& arch : runnable_architectures()) {
    const Compiled compiled = expect_kernels("matmul", text, each("n", {1, 2, 9}), {.arch = arch});
    EXPECT_LE(weight_bytes(compiled), 576 * (96 / 2 + 3 * 8));
  }
}

TEST(Weights, KeepTwoNibblesToAByteInAnyForm) {
  const Compiled compiled = expect_kernels("matmul",
                                           fmt::format(R"(
    x = input f32[n, 71]
    codes = constant i4[71, 99] {}
    scales = constant f32[71, 1] random 1
    wide = cast codes f32
    w = mul wide scales
    y = matmul x w
    return y)",
                                                       codes_text(71 * 99, -8, 7)),
                                           each("n", {1, 9}));
  EXPECT_LT(weight_bytes(compiled), 71 * 99 * 0.56);
}

TEST(Weights, OfAStackArePackedAndPickedByAGather) {
  const Compiled compiled(fmt::format(R"(
    x = input f32[n, 64]
    i = input i64[]
    all_codes = constant i4[5, 64, 41] {}
    all_scales = constant f32[5, 1, 41] random 1
    codes = gather all_codes i axis=0
    scales = gather all_scales i axis=0
    wide = cast codes f32
    w = mul wide scales
    y = matmul x w
    return y)",
                                      codes_text(5 * 64 * 41, -8, 7)));
  ASSERT_EQ(compiled.kinds(), "matmul");
  EXPECT_GE(weight_bytes(compiled), 5 * 44 * (64 / 2 + 4));  // Padded to whole panels.
  for (const int rows : {1, 9}) {
    NamedTensors inputs = compiled.inputs({{"n", rows}});
    for (const int index : {0, 3, 4}) {
      inputs["i"].set_double(0, index);
      compiled.expect_values(inputs);
    }
    inputs["i"].set_double(0, 5);
    EXPECT_THROW(compiled.run(inputs), Error);
  }
}

TEST(Weights, OfAStackArePackedAndPickedByTheBatch) {
  for (const std::string& arch : runnable_architectures()) {
    for (const auto& [left, right] : {std::pair("f32", "f32"), std::pair("u8", "i8")}) {
      const Compiled compiled =
          expect_kernels("matmul",
                         fmt::format("x = input {}[3, n, 70]\nw = constant {}[3, 70, 21] {}\n"
                                     "y = matmul x w\nreturn y",
                                     left, right, codes_text(3 * 70 * 21, -128, 127)),
                         each("n", {1, 2, 9}), {.arch = arch});
      EXPECT_GE(weight_bytes(compiled), 3 * 70 * 24 * (left[0] == 'f' ? 4 : 1));
    }
  }
}

std::string byte_products_text(int largest) {
  return fmt::format(R"(
    a = input u8[n, 1700]
    w = constant i8[1700, 21] {}
    y = matmul a w
    image = input u8[1, 7, 6, 5]
    filters = constant i8[3, 3, 5, 19] {}
    padded = pad image 131 [0, 1, 1, 0] [0, 1, 1, 0]
    c = conv padded filters
    each = constant i8[3, 3, 1, 5] {}
    d = conv padded each groups=5
    return y, c, d)",
                     codes_text(1700 * 21, -largest - 1, largest),
                     codes_text(45 * 19, -largest - 1, largest), codes_text(45, -128, 127));
}

// Inputs near 255 would saturate a 16-bit sum of two products with the larger weights.
TEST(ByteProducts, AreExact) {
  for (const std::string& arch : runnable_architectures()) {
    for (const int largest : {63, 127}) {
      const Compiled compiled(byte_products_text(largest), {.arch = arch});
      EXPECT_EQ(compiled.kinds(), "matmul conv conv");
      NamedTensors inputs = compiled.inputs({{"n", 11}});
      for (auto& [name, tensor] : inputs)
        rewrite(tensor, [](int64_t, double x) { return 255 - 20 * x; });
      compiled.expect_values(inputs);
    }
  }
}

TEST(ByteProducts, UseTheBestExactInstruction) {
  const auto assembly = [](const std::string& arch, int largest) {
    const std::string text =
        fmt::format("a = input u8[8, 64]\nw = constant i8[64, 48] {}\ny = matmul a w\nreturn y",
                    codes_text(64 * 48, -largest - 1, largest));
    return compile(parse_graph(text), {.arch = arch, .keep_listings = true}).assembly;
  };
  EXPECT_THAT(assembly("x86-64-v3", 63), HasSubstr("vpmaddubsw"));
  EXPECT_THAT(assembly("x86-64-v3", 127),
              AllOf(HasSubstr("vpmaddwd"), Not(HasSubstr("vpmaddubsw"))));
  EXPECT_THAT(assembly("x86-64-v3-vnni", 127), HasSubstr("{vex}\tvpdpbusd"));
  EXPECT_THAT(assembly("x86-64-v4-vnni", 127), testing::ContainsRegex("vpdpbusd[^\n]*zmm"));
  EXPECT_THAT(assembly("armv8-a-dotprod", 127), HasSubstr("sdot"));
}

TEST(Halves, AreOnlyStorage) {
  expect_kernels("reduce", R"(
    x = input f16[1, 65536]
    shifted = add x 8
    total = reduce sum shifted [1]
    mean = div total 32768
    return mean)",
                 {{}}, {.split_reduce_size = -1});
  // Scores of 300,000, also where they are stored.
  for (const char* disabled : {"winograd", "fusion"}) {
    const Compiled compiled(R"(
      q = input f16[4, 30]
      k = input f16[30, 5]
      v = input f16[5, 3]
      scores = matmul q k)" + softmax_text("p", "scores", 1) +
                                "y = matmul p v\nreturn y",
                            {.disable = {disabled}});
    NamedTensors inputs = compiled.inputs();
    for (const char* name : {"q", "k"})
      rewrite(inputs[name], [](int64_t, double x) { return 100 + x; });
    compiled.expect_values(inputs, 1e-3);
  }
}

}  // namespace
}  // namespace gw
