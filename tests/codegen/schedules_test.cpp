// Schedules other than the cheapest, and the cuts that many threads make, at sizes that the random
// graphs seldom reach.
#include "schedule/schedule.h"
#include "target/target.h"
#include "tests/support/compiled.h"

namespace gw {
namespace {

const std::array kernels{
    R"(x = input f32[61, 70]
       w = constant f32[70, 50] random 1
       r = max x 0
       y = matmul r w
       return y)",
    R"(x = input f32[1, 14, 13, 24]
       w = constant f32[3, 3, 24, 20] random 1
       y = conv x w before=[1, 1] after=[1, 1]
       return y)",
    R"(x = input f32[1, 7, 7, 200]
       w = constant f32[3, 3, 1, 200] random 1
       y = conv x w before=[1, 1] after=[1, 1] groups=200
       return y)"};

TEST(Schedules, FromTheCheapestToTheDearestGiveTheValues) {
  constexpr size_t steps = 3;
  for (const char* text : kernels) {
    for (size_t step = 0; step <= steps; ++step) {
      const Compiled compiled(text, {.pick_schedule = [step](const Kernel&, const ScheduleContext&,
                                                             const std::vector<Candidate>& all) {
                                return (all.size() - 1) * step / steps;
                              }});
      SCOPED_TRACE(compiled.plan().launches[0].schedule);
      compiled.expect_values(compiled.inputs(), 1e-4);
    }
  }
}

TEST(Schedules, GiveManyThreadsMoreTasksAndTheSameBits) {
  const Compiled compiled(R"(x = input f32[1, 28, 28, 128]
                             w = constant f32[3, 3, 128, 32] random 1
                             y = conv x w before=[1, 1] after=[1, 1]
                             return y)");
  const Launch& launch = compiled.plan().launches.at(0);
  EXPECT_LE(arguments_for(launch, {}, 1).tasks, 8);
  EXPECT_GE(arguments_for(launch, {}, 16).tasks, 13);
  const NamedTensors inputs = compiled.inputs();
  for (const int threads : {3, 16, 64})
    EXPECT_EQ(compiled.run(inputs, threads), compiled.run(inputs, 1));
}

TEST(Schedules, UnlikeNansMeetWithTheSameBitsAtAnyThreadCount) {
  for (const char* arch : {"native", "x86-64"}) {
    if (find_target(arch).machine != find_target("native").machine) continue;
    const Compiled compiled(R"(a = input f32[n, 40]
                               b = input f32[40, 70]
                               y = matmul a b
                               return y)",
                            {.arch = arch});
    NamedTensors inputs = compiled.inputs({{"n", 301}});
    rewrite(inputs["a"], [](int64_t, double) { return NAN; });
    rewrite(inputs["b"], [](int64_t, double) { return -NAN; });
    for (const int threads : {3, 16})
      EXPECT_EQ(compiled.run(inputs, threads), compiled.run(inputs, 1));
  }
}

// A skipped key's NaN doesn't reach the result, so which keys are skipped mustn't follow the cut.
TEST(Schedules, AttentionSkipsTheSameKeysAtAnyThreadCount) {
  const Compiled compiled(R"(q = input f32[100, 32]
                             k = input f32[32, 300]
                             v = input f32[300, 32]
                             mask = input f32[100, 300]
                             p = matmul q k
                             s = add p mask)" +
                          softmax_text("w", "s", 1) + "y = matmul w v\nreturn y");
  NamedTensors inputs = compiled.inputs();
  rewrite(inputs["mask"], [](int64_t i, double) { return i % 300 <= i / 300 * 3 ? 0 : -1e4; });
  rewrite(inputs["q"], [](int64_t i, double x) { return i / 32 == 40 ? 1e3 * x : x; });
  rewrite(inputs["v"], [](int64_t i, double x) { return i / 32 == 200 ? NAN : x; });
  for (const int threads : {2, 5, 16})
    EXPECT_EQ(compiled.run(inputs, threads), compiled.run(inputs, 1));
}

}  // namespace
}  // namespace gw
