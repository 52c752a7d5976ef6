#include "runtime/context.h"

#include <gmock/gmock.h>
#include <sys/wait.h>
#include <unistd.h>

#include <cfenv>
#include <thread>

#include "format/writer.h"
#include "tests/format/scratch_folder.h"
#include "tests/runtime/sample_package.h"

namespace {
thread_local int allocations = 0;
}

void* operator new(size_t bytes) {
  ++allocations;
  if (void* block = std::malloc(bytes)) return block;
  throw std::bad_alloc();
}
void operator delete(void* block) noexcept { std::free(block); }
void operator delete(void* block, size_t /*bytes*/) noexcept { std::free(block); }

namespace gw {
namespace {

using testing::ElementsAre;

NamedTensors inputs_of(int64_t count) {
  Tensor ids(DType::I64, {count});
  Tensor x(DType::F32, {count, 1});
  for (int64_t i = 0; i < count; ++i) {
    ids.set_integer(i, i % 3);
    x.set_integer(i, i);
  }
  return {{"ids", ids}, {"x", x}};
}

bool is_right(const std::vector<Tensor>& outputs, int64_t count) {
  Tensor y(DType::F32, {count, 1});
  Tensor z(DType::F32, {count, 1});
  for (int64_t i = 0; i < count; ++i) {
    y.set_integer(i, i % 3 * 10 + i);
    z.set_integer(i, i % 3 * 10 + 2 * i);
  }
  return outputs == std::vector{y, z};
}

Program sample(int threads = 2) {
  Package package = sample_package();
  for (Launch& launch : package.plan.launches) launch.flops = 1'000'000'000;  // Worth every thread.
  return Program::load(package, {.threads = threads});
}

TEST(Program, LoadsFromAFileFromBytesAndFromAPackage) {
  const ScratchFolder folder;
  const Program first = sample();
  first.save(folder / "model.weld");
  for (const Program& program :
       {first, Program::load(folder / "model.weld"), Program::load(first.file().bytes)}) {
    EXPECT_TRUE(is_right(run(program, inputs_of(5)), 5));
  }
}

TEST(Program, RefusesCodeForAnotherCpu) {
  Package package = sample_package();
  package.features = {"teleport"};
  EXPECT_THAT([&] { Program::load(package); }, is_refused_with("the CPU feature 'teleport'"));
  package.machine = "riscv64";
  EXPECT_THAT([&] { Program::load(package); }, is_refused_with("the code is for riscv64"));
}

TEST(Program, RefusesCodeThatDoesNotLoad) {
  Package package = sample_package();
  package.plan.launches[0].function = "absent";
  EXPECT_THAT([&] { Program::load(package); }, is_refused_with("no function named 'absent'"));
  package.code.resize(10);
  EXPECT_THAT([&] { Program::load(package); }, is_refused_with("can't load the machine code"));
}

TEST(Context, RunsAtChangingSizesAndAnyThreadCount) {
  for (const int threads : {1, 2, 5}) {
    Context context(sample(threads));
    for (const int64_t count : {3, 0, 1, 70'001, 2, 70'001}) {
      context.set_inputs(inputs_of(count));
      context.run();
      EXPECT_TRUE(is_right(context.outputs(), count)) << threads << " threads, size " << count;
    }
  }
}

TEST(Context, ASteadyRunAllocatesNothing) {
  Context context(sample());
  const NamedTensors first = inputs_of(100);
  const NamedTensors second = inputs_of(100);
  context.set_inputs(first);
  context.run();
  const int before = allocations;
  context.set_inputs(second);
  context.run();
  EXPECT_EQ(allocations, before);
  EXPECT_TRUE(is_right(context.outputs(), 100));
}

TEST(Context, SaysWhatIsWrongWithAnInput) {
  const Program program = sample();
  const auto running_with = [&](const std::string& name, const Tensor& tensor) {
    NamedTensors inputs = inputs_of(2);
    inputs[name] = tensor;
    return [=] { run(program, inputs); };
  };
  EXPECT_THAT(running_with("X", {}),
              is_refused_with("no input named 'X'. Its inputs are: 'ids' int64[n], 'x' float32["));
  EXPECT_THAT(running_with("x", {DType::F64, {2, 1}}),
              is_refused_with("input 'x': expected float32 elements, but found float64. Convert "
                              "the array first, in NumPy with .astype('float32')"));
  EXPECT_THAT(running_with("x", {DType::F32, {2}}),
              is_refused_with("input 'x': expected the shape [n, 1], but found [2]"));
  EXPECT_THAT(running_with("x", {DType::F32, {2, 2}}), is_refused_with("but found [2, 2]"));
  EXPECT_THAT(running_with("x", {DType::F32, {3, 1}}),
              is_refused_with("'n' is 2 in input 'ids' (axis 0), but 3 in input 'x' (axis 0)"));
  EXPECT_THAT([&] { run(program, {}); }, is_refused_with("input 'ids' is missing"));
  EXPECT_THAT([&] { run(program, inputs_of(100'001)); },
              is_refused_with("node 'limit': the size n = 100001 must be at most 100000"));
}

TEST(Context, WorksAfterAnIndexOutOfRange) {
  Context context(sample());
  NamedTensors inputs = inputs_of(1000);
  context.set_inputs(inputs);
  inputs["ids"].set_integer(999, 3);
  EXPECT_THAT([&] { context.run(); }, is_refused_with("out of range in the node 'embed'"));
  EXPECT_THAT([&] { context.output(0); }, is_refused_with("no value until a run succeeds"));
  inputs["ids"].set_integer(999, 0);
  context.run();
  EXPECT_TRUE(is_right(context.outputs(), 1000));
}

TEST(Context, WritesIntoTheCallersMemory) {
  Context context(sample());
  NamedTensors inputs = inputs_of(3);
  context.set_inputs(inputs);
  std::array<float, 4> z{-1, -1, -1, -1};
  context.set_output(1, z.data(), sizeof(z));
  context.run();
  EXPECT_THAT(z, ElementsAre(0, 12, 24, -1));
  EXPECT_TRUE(is_right(context.outputs(), 3));

  context.set_output(0, &z[1], 12);
  EXPECT_THAT([&] { context.run(); },
              is_refused_with("output 'z': its buffer overlaps output 'y'"));
  context.set_output(0, inputs["x"].mutable_data(), 12);
  EXPECT_THAT([&] { context.run(); }, is_refused_with("output 'y': its buffer overlaps input 'x'"));
  context.set_output(0, z.data(), 8);
  EXPECT_THAT([&] { context.run(); }, is_refused_with("needs 12 bytes, but the buffer has 8"));
}

TEST(Context, AnOutputMayComeBackAsAnInput) {
  Context context(sample());
  context.set_inputs(inputs_of(2));
  for (int step = 0; step < 3; ++step) {
    context.run();
    context.set_input("x", context.output(0));
  }
  EXPECT_EQ(context.output(0).double_at(1), 31);
  EXPECT_EQ(context.output(1).double_at(1), 31 + 21);
}

TEST(Context, AnObserverSeesEachLaunchAndMayCancel) {
  Context context(sample());
  context.set_inputs(inputs_of(3));
  std::vector<size_t> launches;
  const auto observer = [&](const LaunchEvent& event) {
    launches.push_back(event.launch);
    if (event.launch == 0) EXPECT_EQ(static_cast<float*>(event.buffers[3])[2], 20);
    if (event.launch == 1) context.cancel();
  };
  EXPECT_THROW(context.run(observer), Cancelled);
  EXPECT_THAT(launches, ElementsAre(0, 1));
  context.run();
  EXPECT_TRUE(is_right(context.outputs(), 3));
}

TEST(Context, RoundsToNearestWhateverTheCallersMode) {
  NamedTensors inputs = inputs_of(50'000);
  std::ranges::fill(inputs["ids"].mutable_elements<int64_t>(), 1);
  std::ranges::fill(inputs["x"].mutable_elements<float>(), 1e-10F);
  std::fesetround(FE_UPWARD);
  const Tensor y = run(sample(7), inputs)[0];
  const volatile float tiny = 1e-10F;
  const volatile float callers_sum = 10 + tiny;
  std::fesetround(FE_TONEAREST);
  EXPECT_EQ(std::ranges::count(y.elements<float>(), 10.0F), y.count());
  EXPECT_GT(callers_sum, 10);
}

TEST(Context, ManyThreadsShareAProgram) {
  const Program program = sample(3);
  std::vector<std::jthread> callers(6);
  for (int64_t caller = 0; caller < callers.size(); ++caller) {
    callers[caller] = std::jthread([&, count = 500 + caller * 37] {
      for (int i = 0; i < 50; ++i) EXPECT_TRUE(is_right(run(program, inputs_of(count)), count));
    });
  }
}

TEST(Context, SurvivesAFork) {
  Context context(sample());
  context.set_inputs(inputs_of(5000));
  context.run();
  const pid_t child = fork();
  if (child == 0) {
    context.set_inputs(inputs_of(6000));
    context.run();
    const auto threads = std::distance(std::filesystem::directory_iterator("/proc/self/task"), {});
    _exit(is_right(context.outputs(), 6000) && threads == 2 ? 0 : 1);
  }
  int status = -1;
  waitpid(child, &status, 0);
  EXPECT_EQ(status, 0);
}

TEST(Context, ASmallKernelStartsNoMoreThreadsThanItIsWorth) {
  const pid_t child = fork();
  if (child == 0) {
    const auto outputs = run(Program::load(sample_package(), {.threads = 64}), inputs_of(5000));
    const auto threads = std::distance(std::filesystem::directory_iterator("/proc/self/task"), {});
    _exit(is_right(outputs, 5000) && threads == 2 ? 0 : 1);
  }
  int status = -1;
  waitpid(child, &status, 0);
  EXPECT_EQ(status, 0);
}

TEST(Host, FindsTheTightestCgroupQuota) {
  const ScratchFolder root;
  EXPECT_EQ(cgroup_core_limit(root.path()), std::nullopt);
  root.write("proc/self/cgroup", "0::/outer/inner\n");
  root.write("sys/fs/cgroup/outer/inner/cpu.max", "max 100000\n");
  EXPECT_EQ(cgroup_core_limit(root.path()), std::nullopt);
  root.write("sys/fs/cgroup/outer/cpu.max", "250000 100000\n");
  EXPECT_EQ(cgroup_core_limit(root.path()), 3);

  root.write("proc/self/cgroup", "4:memory:/job\n3:cpu,cpuacct:/job\n");
  root.write("sys/fs/cgroup/cpu,cpuacct/cpu.cfs_period_us", "100000\n");
  root.write("sys/fs/cgroup/cpu,cpuacct/cpu.cfs_quota_us", "-1\n");
  EXPECT_EQ(cgroup_core_limit(root.path()), std::nullopt);
  root.write("sys/fs/cgroup/cpu,cpuacct/cpu.cfs_quota_us", "50000\n");
  EXPECT_EQ(cgroup_core_limit(root.path()), 1);
}

}  // namespace
}  // namespace gw
