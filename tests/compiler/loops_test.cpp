// Compiled loops, whose trips write straight into their stacks.
#include "base/error.h"
#include "tests/support/compiled.h"

namespace gw {
namespace {

// It swaps two values, and stacks a row in each of n trips.
std::string swapping(const std::string& stack) {
  return fmt::format(R"(
    x = input f32[n, m]
    first = input f32[m]
    second = input f32[m]
    trips = size n
    starts = constant bool[] 1
    {{
      trip = input i64[]
      a = input f32[m]
      b = input f32[m]
      yes = constant bool[] 1
      sum = add a b
      row = neg sum
      return yes, b as swapped, sum, row
    }}
    all = loop trips starts first second carried=2 results=[f32[m], f32[m], {}
    last = part all 0
    rows = part all 2
    return last, rows)",
                     stack);
}

TEST(Loops, OneContextRunsAtChangingSizes) {
  for (const char* stack : {"f32[n, m]]", "f32[t, m]] defines=[t]"}) {
    const std::string text = swapping(stack);
    const Compiled compiled(text);
    Context context(Program::load(compiled.package()));
    for (const Bindings& sizes : std::vector<Bindings>{{{"n", 3}, {"m", 5}},
                                                       {{"n", 0}, {"m", 5}},
                                                       {{"n", 20}, {"m", 3}},
                                                       {{"n", 1}, {"m", 9}}}) {
      const NamedTensors inputs = compiled.inputs(sizes);
      context.set_inputs(inputs);
      context.run();
      expect_close(context.outputs(), interpret(parse_graph(text), inputs), kernel_tolerance);
    }
  }
}

TEST(Loops, AStackNeverOutgrowsItsBuffer) {
  const Compiled compiled(swapping("f32[2, m]]"));
  EXPECT_THAT([&] { compiled.run(compiled.inputs({{"n", 3}, {"m", 5}})); },
              testing::ThrowsMessage<Error>(testing::HasSubstr("outgrow the shape")));
}

}  // namespace
}  // namespace gw
