#include "python/native/watch.h"

#include <atomic>
#include <chrono>
#include <memory>
#include <utility>
#include <vector>

#include "python/native/arrays.h"
#include "python/native/interpreter_lock.h"

namespace gw::python {
namespace {

// It is the clock of Python's time.monotonic_ns.
using Clock = std::chrono::steady_clock;

struct Watch {
  char* stop = nullptr;
  PyObject* launches = nullptr;
};

thread_local Watch current;

struct TimedLaunch {
  size_t index;
  std::chrono::nanoseconds start;
  std::chrono::nanoseconds time;
};

}  // namespace

nb::object watch(nb::handle work, nb::handle stop, nb::handle launches) {
  Watch outer = std::exchange(current, {stop.is_none() ? nullptr : PyByteArray_AsString(stop.ptr()),
                                        launches.is_none() ? nullptr : launches.ptr()});
  const auto restore = [](const Watch* earlier) { current = *earlier; };
  const std::unique_ptr<Watch, decltype(restore)> until_work_ends(&outer, restore);
  return work();
}

void check_interruptions(std::string_view activity, int64_t done, int64_t total) {
  if (current.stop && std::atomic_ref(*current.stop).load(std::memory_order_relaxed) != 0) {
    throw Cancelled("the run was cancelled");
  }
  check_signals(activity, done, total);
}

void run_watched(Context& context) {
  if (!current.launches) return without_gil([&] { context.run_tentatively(); });
  std::vector<TimedLaunch> timed;
  without_gil([&] {
    context.run_tentatively([&](const LaunchEvent& event) {
      timed.push_back({event.launch, Clock::now().time_since_epoch() - event.time, event.time});
    });
  });
  auto launches = nb::borrow<nb::list>(current.launches);
  for (const auto& [index, start, time] : timed) {
    const Launch& launch = context.program().plan().launches[index];
    nb::list nodes;
    for (const std::string& node : launch.nodes) nodes.append(to_python(node));
    launches.append(nb::make_tuple(to_python(launch.name), to_python(launch.kind), nodes,
                                   start.count(), time.count()));
  }
}

}  // namespace gw::python
