// What the emitter of a CPU kernel works with, beyond its buffers: scratch memory and blocks.
#pragma once

#include "codegen/common/kernel_frame.h"

namespace gw::codegen {

struct Range {
  Size first;
  Size count;
  Size end() const { return first + count; }
};

class Frame final : public KernelFrame {
 public:
  explicit Frame(const Surroundings& surroundings);

  // Memory that a thread keeps for one launch. Reading a vector past its end is safe.
  Pointer scratch(DType dtype, const Size& count);
  // Runs `prepare`, unless the thread last prepared its scratch memory for the same key.
  void unless_prepared(const Size& key, const Builder::Block& prepare);
  // Whether this is the thread's first call of the launch. A kernel uses either this, outside its
  // loops, or `unless_prepared`.
  Condition is_first_call();
  // The number of blocks that the run chooses. A kernel has at most one grid.
  Size blocks_of(Grid grid);
  // Which of all the `rows` the tasks [first, end) hold.
  Range rows_of_tasks(const Size& first, const Size& end, const cpu::TaskSize& task,
                      const Size& rows);

  KernelCode finish(const Size& tasks);

 private:
  // A number that a thread keeps from call to call, and that starts as 0.
  Pointer memo();

  Size scratch_bytes_;
  std::optional<Condition> is_first_call_;
  std::optional<Grid> grid_;
};

}  // namespace gw::codegen
