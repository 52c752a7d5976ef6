// Compiled code as a server uses it: from many threads, and for a long time.
#include <malloc.h>
#include <sched.h>
#include <sys/resource.h>

#include <fstream>
#include <future>
#include <thread>

#include "format/writer.h"
#include "tests/format/scratch_folder.h"
#include "tests/support/compiled.h"

namespace gw {
namespace {

const Compiled& network() {
  static const Compiled compiled(R"(
    x = input f32[n, h, 20, 8]
    filters = constant f32[3, 3, 8, 24] random 1
    c = conv x filters before=[1, 1] after=[1, 1]
    r = max c 0
    w = constant f32[24, 50] random 2
    p = matmul r w)" + softmax_text("y", "p", 3) +
                                     "total = reduce sum p [0, 1, 2, 3]\nreturn y, total",
                                 {.split_reduce_size = 1000});
  return compiled;
}

TEST(Serving, EightThreadsWithTheirOwnShapesGetTheSerialBits) {
  std::vector<NamedTensors> inputs;
  std::vector<std::vector<Tensor>> serial;
  for (int64_t i = 0; i < 11; ++i) {
    inputs.push_back(network().inputs({{"n", 1 + i % 3}, {"h", 1 + 7 * i}}));
    serial.push_back(network().run(inputs.back(), 1));
  }
  const Program program = Program::load(network().package(), {.threads = 4});
  const auto count_matches = [&](size_t thread) {
    Context context(program);
    int matches = 0;
    for (size_t run = 0; run < 50; ++run) {
      const size_t number = (thread + run * (thread + 1)) % inputs.size();
      context.set_inputs(inputs[number]);
      context.run();
      matches += context.outputs() == serial[number] ? 1 : 0;
    }
    return matches;
  };
  std::vector<std::future<int>> threads;
  for (size_t thread = 0; thread < 8; ++thread)
    threads.push_back(std::async(std::launch::async, count_matches, thread));
  for (std::future<int>& thread : threads) EXPECT_EQ(thread.get(), 50);
}

// A sanitizer has a heap of its own, and finds leaks in that itself.
struct Usage {
  int64_t heap_bytes = static_cast<int64_t>(mallinfo2().uordblks + mallinfo2().hblkhd);
  int64_t mappings = lines_of("/proc/self/maps");
  int64_t descriptors = std::distance(std::filesystem::directory_iterator("/proc/self/fd"), {});

  static int64_t lines_of(const char* path) {
    std::ifstream file(path);
    return std::count(std::istreambuf_iterator<char>(file), {}, '\n');
  }
};

// A leak of the least allocation or of one mapping in each step would pass these many times over.
void expect_flat(int steps, const std::function<void(int)>& step) {
  for (int number = 0; number < steps / 10; ++number) step(number);
  const Usage before;
  for (int number = 0; number < steps; ++number) step(number);
  const Usage after;
  EXPECT_LT(after.heap_bytes - before.heap_bytes, 8000);
  EXPECT_LT(after.mappings - before.mappings, 50);
  EXPECT_EQ(after.descriptors, before.descriptors);
}

TEST(Serving, MemoryStaysFlatOver100000Runs) {
  const std::array inputs{network().inputs({{"n", 1}, {"h", 1}}),
                          network().inputs({{"n", 2}, {"h", 1}})};
  Context context(Program::load(network().package(), {.threads = 2}));
  expect_flat(100'000, [&](int number) {
    context.set_inputs(inputs[number / 10 % 2]);
    context.run();
  });
}

TEST(Serving, MemoryStaysFlatOver1000Loads) {
  const ScratchFolder folder;
  const std::filesystem::path path = folder / "model.weld";
  write_weld(network().package(), path);
  const NamedTensors inputs = network().inputs({{"n", 1}, {"h", 30}});
  expect_flat(1000, [&](int) { run(Program::load(path, {.threads = 2}), inputs); });
}

// Whether each of the workers waits in the kernel.
std::vector<bool> sleeping_workers() {
  std::vector<bool> sleeping;
  for (const auto& task : std::filesystem::directory_iterator("/proc/self/task")) {
    std::string id;
    std::string name;
    std::string state;
    std::ifstream(task.path() / "stat") >> id >> name >> state;
    if (name == "(graphweld)") sleeping.push_back(state == "S");
  }
  return sleeping;
}

TEST(Serving, AnIdleProgramUsesNoCpu) {
  Context context(Program::load(network().package(), {.threads = 3}));
  context.set_inputs(network().inputs({{"n", 4}, {"h", 100}}));
  context.run();
  const auto are_asleep = [] { return std::ranges::count(sleeping_workers(), false) == 0; };
  for (int attempt = 0; attempt < 1000 && !are_asleep(); ++attempt)
    std::this_thread::sleep_for(std::chrono::milliseconds(10));

  // A thread that polled would be switched out each time that it slept again.
  const auto switches_of_others = [] {
    rusage process{};
    rusage own{};
    getrusage(RUSAGE_SELF, &process);
    getrusage(RUSAGE_THREAD, &own);
    return process.ru_nvcsw - own.ru_nvcsw;
  };
  const int64_t before = switches_of_others();
  std::this_thread::sleep_for(std::chrono::milliseconds(200));
  EXPECT_EQ(switches_of_others(), before);
  EXPECT_GE(sleeping_workers().size(), 2);
  EXPECT_TRUE(are_asleep());
}

TEST(Serving, TheDefaultThreadCountFollowsTheAffinity) {
  const Package& package = network().package();
  const auto on_one_core = [&] {
    cpu_set_t one{};
    CPU_SET(sched_getcpu(), &one);
    sched_setaffinity(0, sizeof(one), &one);
    return Program::load(package).threads();
  };
  EXPECT_EQ(std::async(std::launch::async, on_one_core).get(), 1);
}

}  // namespace
}  // namespace gw
