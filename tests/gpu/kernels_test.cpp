// What the fusions' tests don't reach of the GPU kernels.
#include <future>

#include "base/error.h"
#include "tests/gpu/on_device.h"

namespace gw {
namespace {

// The operands are inputs, so rounding them changes nothing, and the results are f32.
std::string half_product(const char* type, const char* left, const char* right) {
  return fmt::format("a = input {0}[{1}]\nb = input {0}[{2}]\np = matmul a b\n", type, left, right);
}

void expect_exact_halves(const std::string& text, const Bindings& sizes = {}) {
  SCOPED_TRACE(text);
  const Compiled compiled(text);
  NamedTensors inputs = compiled.inputs(sizes);
  // Small whole numbers make every sum exact, so a misplaced element can't hide in the rounding.
  for (auto& [name, tensor] : inputs)
    rewrite(tensor, [](int64_t, double value) { return std::round(value * 2); });
  compiled.expect_values(inputs, 0);
}

TEST_F(OnDevice, HalfProductsAtEachTileHeight) {
  expect_exact_halves(half_product("f16", "5, 35", "35, 70") + "return p");
  expect_exact_halves(half_product("bf16", "130, 32, 9", "130, 9, 3") + "return p");
  expect_exact_halves(half_product("f16", "m, k", "k, n") + "return p",
                      {{"m", 67}, {"k", 65}, {"n", 9}});
  expect_exact_halves(half_product("f16", "16500, 20", "20, 5") + "return p");
}

TEST_F(OnDevice, HalfConvolution) {
  expect_exact_halves(R"(
    x = input f16[2, 9, 7, 10]
    w = input f16[3, 3, 5, 22]
    y = conv x w strides=[2, 1] before=[1, 1] after=[0, 1] groups=2
    return y)");
}

TEST_F(OnDevice, HalfAttentionSurvivesScoresPastTheTypesRange) {
  const Compiled compiled(R"(
    q = input f16[2, 20, 40]
    k = input f16[2, 40, 70]
    v = input f16[2, 70, 72]
    qk = matmul q k)" + softmax_text("s", "qk", 2) +
                          "y = matmul s v\nreturn y");
  ASSERT_EQ(compiled.kinds(), "attention");
  NamedTensors inputs = compiled.inputs();
  constexpr double last_place = 0x1p-10;
  compiled.expect_values(inputs, 2 * last_place);
  for (const char* name : {"q", "k"})
    rewrite(inputs[name], [](int64_t, double value) { return 32 * std::round(value * 8); });
  compiled.expect_values(inputs, 2 * last_place);
}

TEST_F(OnDevice, BytesTimesBytesAreExactAtTheEndsOfTheirRanges) {
  const Compiled compiled(R"(
    x = input u8[1, 6, 5, 32]
    w = input i8[3, 3, 32, 20]
    y = conv x w before=[1, 1] after=[1, 1] fill=200
    return y)");
  NamedTensors inputs = compiled.inputs();
  rewrite(inputs["x"], [](int64_t i, double) { return i % 3 == 0 ? 255 : i % 256; });
  rewrite(inputs["w"], [](int64_t i, double) { return i % 5 == 0 ? -128 : i % 255 - 127; });
  compiled.expect_values(inputs, 0);
}

const char* const two_layers = R"(
  x = input f32[40, 48]
  u = constant f32[48, 64] random 1
  v = constant f32[64, 24] random 2
  hidden = matmul x u
  t = max hidden 0
  projected = matmul t v
  y = reduce sum projected [1]
  return y)";

std::vector<DType> temporary_types(const Compiled& compiled) {
  std::vector<DType> types;
  for (const Buffer& buffer : compiled.plan().buffers) {
    if (buffer.kind == Buffer::Kind::Temporary) types.push_back(buffer.dtype.value());
  }
  return types;
}

TEST_F(OnDevice, ValuesBetweenKernelsTakeTheTypeThatIsAskedFor) {
  for (const auto& [compute, dtype, tolerance] :
       {std::tuple(Compute::Fp32, DType::F32, kernel_tolerance),
        std::tuple(Compute::Fp16, DType::F16, 0x1p-8),
        std::tuple(Compute::Bf16, DType::BF16, 0x1p-5)}) {
    const Compiled compiled(two_layers, {.compute = compute});
    EXPECT_THAT(temporary_types(compiled), testing::ElementsAre(dtype, dtype));
    compiled.expect_values(compiled.inputs(), tolerance);
  }
}

TEST_F(OnDevice, WeightsPastTheRangeOfFp16KeepTheirValues) {
  for (const char* scale : {"1e6", "1e-7"}) {
    const Compiled compiled(fmt::format(R"(
      x = input f32[40, 48]
      small = constant f32[48, 64] random 1
      w = mul small {}
      y = matmul x w
      return y)",
                                        scale),
                            {.compute = Compute::Fp16});
    compiled.expect_values(compiled.inputs(), 0x1p-9);
  }
}

TEST_F(OnDevice, SquaresExponentialsAndMasksAfterAProductKeepTheirRange) {
  for (const char* step :
       {"large = mul p 200\nt = mul large large", "large = add p 12\nt = exp large",
        "mask = input f32[40, 64]\nlow = mul mask 1e9\nt = add p low"}) {
    const Compiled compiled(fmt::format(R"(
      x = input f32[40, 48]
      w = constant f32[48, 64] random 1
      p = matmul x w
      {}
      y = reduce max t [1]
      return y)",
                                        step),
                            {.compute = Compute::Fp16});
    compiled.expect_values(compiled.inputs(), 0x1p-6);
  }
}

TEST_F(OnDevice, AConstantLeftOperandPastTheRangeOfFp16KeepsItsValues) {
  const Compiled compiled(R"(
    small = constant f32[2, 40, 48] random 1
    a = mul small 1e6
    b = input f32[2, 48, 64]
    y = matmul a b
    return y)",
                          {.compute = Compute::Fp16});
  compiled.expect_values(compiled.inputs(), 0x1p-8);
}

TEST_F(OnDevice, HalfAttentionKeepsManySmallWeights) {
  const Compiled compiled(R"(
    q = input f16[1, 16, 16]
    k = input f16[1, 16, 4096]
    v = input f16[1, 4096, 16]
    qk = matmul q k)" + softmax_text("s", "qk", 2) +
                          "y = matmul s v\nreturn y");
  NamedTensors inputs = compiled.inputs();
  // The first key scores 0, and has no value. The rest score -16, whose weight is two of fp16's
  // least steps.
  rewrite(inputs["q"], [](int64_t, double) { return 1; });
  rewrite(inputs["k"], [](int64_t i, double) { return i % 4096 == 0 ? 0 : -1; });
  rewrite(inputs["v"], [](int64_t i, double) { return i < 16 ? 0 : 1000; });
  compiled.expect_values(inputs, 0x1p-9);
}

TEST_F(OnDevice, AnyNumberOfReductionsAndOfInputsFit) {
  std::string sums = "x = input f32[400, 64]\ny0 = reduce sum x [0]\n";
  for (int i = 1; i < 49; ++i)
    sums += fmt::format("t{0} = max x 0.{0}\ns{0} = reduce sum t{0} [0]\ny{0} = add y{1} s{0}\n", i,
                        i - 1);
  // Threads that take neighbouring rows meet only in shared memory, and PoCL is slow over shuffles.
  const Compiled reduced(sums + "return y48");
  reduced.expect_values(reduced.inputs());

  for (const auto& [first, count] : {std::pair("neg a", 150), std::pair("matmul a b", 30)}) {
    std::string text = fmt::format("a = input f32[n, 4]\nb = input f32[4, 4]\ny0 = {}\n", first);
    std::string outputs = fmt::format("return y{}", count);
    for (int i = 1; i <= count; ++i) {
      text += fmt::format("x{0} = input f32[n, 4]\ny{0} = add y{1} x{0}\n", i, i - 1);
      if (i < 25) outputs += fmt::format(", y{}", i);
    }
    const Compiled added(text + outputs);
    EXPECT_LE(added.plan().launches.size(), 6);
    for (const Launch& launch : added.plan().launches)
      EXPECT_LE(16 * (launch.buffers.size() + 1) + 8 * launch.sizes.size(), 1024);
    added.expect_values(added.inputs({{"n", 5}}));
  }
}

// Each size of each input may be 1, and so decides how that input is read.
TEST_F(OnDevice, AnyNumberOfOpenSizesFit) {
  constexpr int count = 64;
  std::string text = "y0 = input f32[3, 3, 3]\n";
  for (int i = 1; i <= count; ++i)
    text += fmt::format("x{0} = input f32[a{0}, b{0}, c{0}]\ny{0} = add y{1} x{0}\n", i, i - 1);
  const Compiled compiled(text + fmt::format("return y{}", count));
  EXPECT_TRUE(std::ranges::any_of(compiled.plan().launches, [](const Launch& launch) {
    return launch.sizes.size() >= size_t{3} * count;
  }));
  const Program program = Program::load(compiled.package());
  Context context(program);
  for (const int period : {4, 4, 4, 5}) {
    Bindings sizes;
    for (int i = 1; i <= count; ++i) {
      for (const char axis : {'a', 'b', 'c'})
        sizes[fmt::format("{}{}", axis, i)] = (i + axis) % period == 0 ? 1 : 3;
    }
    const NamedTensors inputs = compiled.inputs(sizes);
    context.set_inputs(inputs);
    context.run();
    expect_close(context.output(0), compiled.reference(inputs)[0], kernel_tolerance);
  }
}

TEST_F(OnDevice, LongSumsKeepTheirDigitsWithoutF64) {
  const Compiled compiled("x = input f32[1, 3000000]\ny = scan sum x axis=1\nreturn y");
  NamedTensors inputs = compiled.inputs();
  rewrite(inputs["x"], [](int64_t, double) { return 0.3; });
  compiled.expect_values(inputs, 2e-7);
}

TEST_F(OnDevice, ARunMayStraddleTheSidesOfAConcat) {
  expect_kernels("pointwise",
                 "a = input f32[9000, 1]\nb = input f32[9000, 1]\ny = concat a b axis=1\nreturn y");
}

TEST_F(OnDevice, TallAndDeepProducts) {
  expect_kernels("matmul",
                 "a = input f32[16500, 9]\nb = input f32[9, 5]\ny = matmul a b\nreturn y");
  const Compiled deep(
      "a = input f32[1, 1000003]\nb = input f32[1000003, 1]\ny = matmul a b\nreturn y");
  NamedTensors inputs = deep.inputs();
  for (auto& [name, tensor] : inputs) rewrite(tensor, [](int64_t, double) { return 0.3; });
  deep.expect_values(inputs);
}

TEST_F(OnDevice, TheMostAccumulatorsFitSharedMemory) {
  std::string text = "x = input f64[3, 20]\ny0 = input f64[3, 7]\n";
  for (int i = 1; i <= 8; ++i) {
    text += fmt::format(
        "w{0} = constant f64[20, 7] random {0}\np{0} = matmul x w{0}\ny{0} = mul p{0} y{1}\n", i,
        i - 1);
  }
  expect_kernels("matmul", text + "return y8");
}

TEST_F(OnDevice, QuantisedWeightsStayPacked) {
  const Compiled compiled = expect_kernels("matmul", R"(
    x = input f32[3, 256]
    codes = constant i4[8, 32, 100] random 1
    scales = constant f32[8, 1, 100] random 2
    wide = cast codes f32
    scaled = mul wide scales
    w = reshape scaled [256, 100]
    y = matmul x w
    return y)");
  size_t bytes = 0;
  for (const Weight& weight : compiled.package().weights) bytes += weight.bytes;
  EXPECT_LT(bytes, 256 * 100 / 2 + 8 * 100 * 4 + 100);
}

TEST_F(OnDevice, AnIndexOutOfRangeNamesItsNodeAndLeavesTheContextUsable) {
  const Compiled compiled("x = input f32[3]\ni = input i64[1]\npicked = gather x i\nreturn picked");
  Context context(Program::load(compiled.package()));
  const std::vector<double> data{10, 20, 30};
  context.set_input("x", Tensor::from_doubles(DType::F32, {3}, data));
  const auto pick = [&](int64_t index) {
    context.set_input("i", Tensor::from_integers(DType::I64, {1}, {&index, 1}));
    context.run();
    return context.output(0).double_at(0);
  };
  EXPECT_THAT([&] { pick(int64_t{1} << 32); },
              testing::ThrowsMessage<Error>(testing::HasSubstr("'picked'")));
  EXPECT_EQ(pick(-1), 30);
}

TEST_F(OnDevice, TooLittleMemoryIsAnErrorAndLeavesTheContextUsable) {
  const Compiled compiled(
      "a = input f32[n, 0]\nb = input f32[0, n]\nc = matmul a b\nd = matmul c c\n"
      "y = reduce sum d [0, 1]\nreturn y");
  Context context(Program::load(compiled.package()));
  context.set_inputs(compiled.inputs({{"n", 1 << 22}}));
  EXPECT_THAT([&] { context.run(); },
              testing::ThrowsMessage<Error>(testing::HasSubstr("not enough memory on the")));
  context.set_inputs(compiled.inputs({{"n", 2}}));
  context.run();
  EXPECT_EQ(context.output(0).double_at(0), 0);
}

TEST_F(OnDevice, ThreadsShareAProgram) {
  const Compiled compiled("x = input f32[n, 50]" + softmax_text("y", "x", 1) + "return y");
  const Program program = Program::load(compiled.package());
  std::vector<std::future<void>> threads;
  for (int64_t rows = 1; rows <= 4; ++rows) {
    const NamedTensors inputs = compiled.inputs({{"n", 30 * rows}});
    threads.push_back(std::async(std::launch::async, [&, inputs, serial = run(program, inputs)] {
      for (int i = 0; i < 50; ++i) EXPECT_EQ(run(program, inputs), serial);
    }));
  }
}

}  // namespace
}  // namespace gw
