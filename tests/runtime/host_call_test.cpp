#include <gmock/gmock.h>

#include "base/error.h"
#include "runtime/context.h"
#include "runtime/host_threads.h"
#include "runtime/team.h"
#include "tests/runtime/sample_package.h"

namespace gw {
namespace {

using testing::HasSubstr;
using testing::ThrowsMessage;

// Runs a plan that sorts the input f32[n] and gives two positions, after `damage` has changed it.
Tensor run_sort(const std::function<void(Launch&, Call&)>& damage) {
  const TensorInfo x{"x", DType::F32, {Size::symbol("n")}};
  const TensorInfo y{"y", DType::I64, {2}};
  Package package = sample_package();
  package.plan = {.inputs = {x},
                  .outputs = {y},
                  .buffers = {{Buffer::Kind::Input, 0}, {Buffer::Kind::Output, 0}},
                  .launches = {{.buffers = {0, 1}}}};
  Launch& launch = package.plan.launches[0];
  launch.call = Call{Call::Routine::SortDescending, {x}, {y}};
  damage(launch, *launch.call);
  Context context(Program::load(package));
  context.set_input("x", Tensor::from_doubles(DType::F32, {4}, std::vector<double>{1, 7, 3, 9}));
  context.run();
  const Tensor positions = context.outputs()[0];
  return Tensor::from_integers(DType::I64, {2}, positions.elements<int64_t>());
}

TEST(HostCall, SortsInAPlan) {
  EXPECT_EQ(run_sort([](Launch&, Call&) {}), Tensor::from_integers(DType::I64, {2}, Dims{3, 1}));
}

TEST(HostCall, RefusesADamagedPlan) {
  const auto expect_refusal = [](const std::string& message, const auto& damage) {
    EXPECT_THAT([&] { run_sort(damage); }, ThrowsMessage<Error>(HasSubstr(message)));
  };
  expect_refusal("don't suit", [](Launch&, Call& call) { call.results[0].dtype = DType::I8; });
  expect_refusal("don't suit", [](Launch&, Call& call) { call.operands[0].shape = {}; });
  expect_refusal("don't suit", [](Launch&, Call& call) { call.defines = {"k"}; });
  expect_refusal("don't suit", [](Launch&, Call& call) { call.routine = Call::Routine::Fourier; });
  expect_refusal("don't suit", [](Launch&, Call& call) { call.routine = Call::Routine::Suppress; });
  expect_refusal("buffer holds", [](Launch&, Call& call) { call.operands[0].shape = {5}; });
  expect_refusal("buffer holds", [](Launch&, Call& call) { call.results[0].shape = {3}; });
  expect_refusal("disagree", [](Launch&, Call& call) { call.operands[0].shape = {1}; });
  expect_refusal("writes to an input", [](Launch& launch, Call&) { launch.buffers = {0, 0}; });
}

TEST(HostThreads, PassOnWhatAThreadThrows) {
  Team team(2, 8);
  const auto work = [](int64_t /*begin*/, int64_t end, int /*thread*/) {
    if (end == 100) fail("the last row");
  };
  EXPECT_THAT([&] { HostThreads(team, 2).share(100, 1e9, work); },
              ThrowsMessage<Error>(HasSubstr("the last row")));
}

}  // namespace
}  // namespace gw
