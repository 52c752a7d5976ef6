#include "codegen/common/in_parallel.h"

#include <llvm/Support/Threading.h>

#include <algorithm>
#include <atomic>
#include <future>
#include <vector>

#include "base/fork_gate.h"

namespace gw::codegen {

void in_parallel(size_t count, const std::function<void(size_t)>& work,
                 const std::function<void(size_t)>& report) {
  std::atomic<size_t> next = 0;
  const auto take_part = [&](bool reports) {
    try {
      for (size_t i = next++; i < count; i = next++) {
        if (reports) report(i);
        const DelayForks working;
        work(i);
      }
    } catch (...) {
      next = count;  // Stops the other threads.
      throw;
    }
  };
  // Each thread may hold a module and a code generator, so very many would only cost memory.
  const size_t threads =
      std::min<size_t>({llvm::hardware_concurrency().compute_thread_count(), count, 16});
  const AllowForks waiting;  // A fork stops the helpers, so it mustn't wait for this thread.
  std::vector<std::future<void>> helpers;
  for (size_t i = 1; i < threads; ++i)
    helpers.push_back(std::async(std::launch::async, take_part, false));
  take_part(true);
  for (std::future<void>& helper : helpers) helper.get();
}

}  // namespace gw::codegen
