// Control flow, sizes from values and the host's routines, between kernels on a device.
#include "base/error.h"
#include "tests/support/compiled.h"

namespace gw {
namespace {

class OnDeviceCalls : public testing::Test {
  void SetUp() override {
    if (!is_testing_a_gpu()) GTEST_SKIP() << "this needs a device";
  }
};

Tensor scalar(DType dtype, int64_t value) { return Tensor::from_integers(dtype, {}, {&value, 1}); }

// One context takes each value of one input in turn, with no observer to wait between launches.
void expect_values_for(const std::string& text, const std::string& input,
                       const std::vector<int64_t>& values) {
  const Compiled compiled(text);
  Context context(Program::load(compiled.package()));
  NamedTensors inputs = compiled.inputs();
  for (const int64_t value : values) {
    SCOPED_TRACE(value);
    inputs[input] = scalar(inputs[input].dtype(), value);
    context.set_inputs(inputs);
    context.run();
    expect_close(context.outputs(), interpret(parse_graph(text), inputs), kernel_tolerance);
  }
}

TEST_F(OnDeviceCalls, IfTakesEitherBranch) {
  expect_values_for(R"(
    flag = input bool[]
    x = input f32[5]
    {
      a = input f32[5]
      w = constant f32[5] random 1
      b = mul a w
      return b
    }
    {
      a = input f32[5]
      b = neg a
      return b
    }
    choice = if flag x results=[f32[5]]
    chosen = part choice 0
    y = add chosen x
    return y)",
                    "flag", {1, 0, 1});
}

TEST_F(OnDeviceCalls, ALoopCarriesStacksAndStopsItself) {
  expect_values_for(R"(
    trips = input i64[]
    x = input f32[3]
    yes = constant bool[] 1
    {
      trip = input i64[]
      a = input f32[3]
      more = less trip 8
      step = cast trip f32
      b = add a step
      c = mul b b
      return more, b, c
    }
    all = loop trips yes x carried=1 results=[f32[3], f32[t, 3]] defines=[t]
    last = part all 0
    stacked = part all 1
    y = neg stacked
    return last, y)",
                    "trips", {2, 0, 100, 5});
}

TEST_F(OnDeviceCalls, SortsAndTakesAsManyAsAValueSays) {
  expect_values_for(R"(
    count = input i64[]
    x = input f32[40]
    squares = mul x x
    order = sort squares descending=1
    found = read_size count k
    first = iota k
    best = gather order first
    y = gather x best
    return y)",
                    "count", {3, 0, 40, 7});
}

TEST_F(OnDeviceCalls, SuppressesBoxes) {
  expect_values_for(R"(
    limit = input i64[]
    noise = input f32[2, 9, 4]
    corners = constant f32[4] [0, 0, 3, 3]
    boxes = add noise corners
    scores = input f32[2, 3, 9]
    threshold = constant f32[] 0.5
    kept = suppress boxes scores limit threshold defines=k
    y = cast kept f32
    return y)",
                    "limit", {9, 1, 0, 9});
}

TEST_F(OnDeviceCalls, TransformsSignalsOfALengthThatAValueSays) {
  expect_values_for(R"(
    length = input i64[]
    x = input f32[3, 40, 1]
    found = read_size length k
    first = slice x [0, 0, 0] [3, k, 1]
    terms = fourier first onesided=1
    y = neg terms
    return y)",
                    "length", {40, 17, 1});
}

TEST_F(OnDeviceCalls, ABadIndexIsReportedBeforeItsValueDecidesASize) {
  const Compiled compiled(R"(
    i = input i64[]
    table = constant i64[2] [3, 5]
    picked = gather table i
    count = sub picked 1
    found = read_size count k
    y = iota k
    return y)");
  Context context(Program::load(compiled.package()));
  context.set_input("i", scalar(DType::I64, 2));
  EXPECT_THAT([&] { context.run(); },
              testing::ThrowsMessage<Error>(testing::HasSubstr("an index is out of range")));
  context.set_input("i", scalar(DType::I64, 1));
  context.run();
  EXPECT_EQ(context.output_dims(0), Dims{4});
}

}  // namespace
}  // namespace gw
