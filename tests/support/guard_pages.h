// Sanitizers can't see generated code, so tests run it against pages that can't be touched.
#pragma once

#include <sys/mman.h>
#include <unistd.h>

#include "format/tasks.h"
#include "runtime/context.h"

namespace gw {

enum class Side : uint8_t { Start, End };

// A tensor with one side against such pages. Its bytes depend on the side, so an element that is
// never written differs between two runs.
inline Tensor guarded(DType dtype, const Dims& dims, Side side) {
  const size_t page = sysconf(_SC_PAGESIZE);
  const size_t guard = 16 * page;
  const size_t bytes = element_count(dims) * byte_width(dtype);
  const size_t open = (bytes + page - 1) / page * page;
  const size_t length = open + 2 * guard;
  void* pages = mmap(nullptr, length, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  ensure(pages != MAP_FAILED, "can't map guard pages");
  const std::shared_ptr<void> owner(pages, [length](void* start) { munmap(start, length); });
  std::byte* start = static_cast<std::byte*>(pages) + guard;
  ensure(mprotect(start, open, PROT_READ | PROT_WRITE) == 0, "can't open the guarded pages");
  std::fill_n(start, open, std::byte(side == Side::Start ? 0x55 : 0xFF));
  return {dtype, dims, side == Side::Start ? start : start + open - bytes, owner};
}

// Repeats a launch that has just run, on guarded copies of its weights, temporaries, inputs,
// outputs and scratch memory. It must leave the same bytes, though one side takes the fewest blocks
// that a run may choose in one call, and the other the most, with its tasks in two calls out of
// order.
inline void repeat_guarded(const Context& context, const LaunchEvent& event, Side side) {
  const Plan& plan = context.program().plan();
  const Launch& launch = plan.launches[event.launch];
  const Bindings& sizes = context.bindings();
  if (launch.call || context.program().resident() || arguments_for(launch, sizes, 1).tasks <= 0)
    return;

  const auto memory = [&](const Size& bytes) {
    return guarded(DType::U8, {std::max<int64_t>(evaluate(bytes, sizes), 0)}, side);
  };
  std::vector<Tensor> copies;
  std::vector<void*> addresses;
  for (const int buffer : launch.buffers) {
    Tensor& copy = copies.emplace_back(memory(plan.buffers[buffer].bytes));
    std::copy_n(static_cast<const std::byte*>(event.buffers[buffer]), copy.count(),
                copy.mutable_data());
    addresses.push_back(copy.mutable_data());
  }
  Tensor scratch = memory(launch.scratch_bytes);
  std::fill_n(scratch.mutable_data(), sizeof(int64_t), std::byte{0});
  std::vector<int64_t> arguments = evaluate(launch.sizes, sizes);
  int64_t tasks = evaluate(launch.tasks, sizes);
  if (const std::optional<Grid>& grid = launch.grid) {
    arguments.push_back(
        evaluate(side == Side::End ? grid->least_blocks : grid->most_blocks, sizes));
    tasks *= arguments.back();
  }
  const int64_t middle = side == Side::End ? 0 : tasks / 2;
  for (const auto& [begin, end] : {std::pair(middle, tasks), std::pair(int64_t{0}, middle)}) {
    if (begin < end)
      context.program().function(launch)(addresses.data(), arguments.data(), begin, end,
                                         scratch.mutable_data());
  }
  for (size_t i = 0; i < copies.size(); ++i) {
    if (copies[i] != Tensor(DType::U8, copies[i].dims(), event.buffers[launch.buffers[i]], {})) {
      fail("{} gives other bits when it is repeated with other tasks: {}", launch.name,
           launch.schedule);
    }
  }
}

}  // namespace gw
