// What the emitter of a CPU kernel works with, beyond its buffers: scratch memory and vectors.
#pragma once

#include "codegen/common/kernel_frame.h"

namespace gw::codegen {

class Frame final : public KernelFrame {
 public:
  explicit Frame(const Surroundings& surroundings);

  // Memory that a thread keeps for one launch. Reading a vector past its end is safe.
  Pointer scratch(DType dtype, const Size& count);
  // A number that a thread keeps from call to call, and that starts as 0. A kernel has one.
  Pointer memo();
  // Runs `prepare`, unless the thread last prepared its scratch memory for the same key.
  void unless_prepared(const Size& key, const Builder::Block& prepare);
  // Lanes for the elements that a formula gives.
  int lanes(const Formula& formula) const;

  KernelCode finish(const Size& tasks);

 private:
  Size scratch_bytes_;
};

// About how many simple operations a task should hold, so that a small kernel stays on one thread.
inline constexpr int64_t least_task_work = 32'768;

// The size of the blocks, at most `limit`, that cut `total` into as few and as even parts as may
// be.
Size even_block(const Size& total, const Size& limit);
// The same, but several blocks come in pairs, as two threads that share one must both prepare it.
Size shared_block(const Size& total, const Size& limit);

// Each emits the loop nest of an anchor, and returns the number of its tasks.
Size emit(Frame& frame, const LoopStage& stage);
Size emit(Frame& frame, const ReduceStage& stage);
Size emit(Frame& frame, const MatMulStage& stage);
Size emit(Frame& frame, const ConvStage& stage);
Size emit(Frame& frame, const WindowStage& stage);
Size emit(Frame& frame, const AttentionStage& stage);
Size emit(Frame& frame, const ScanStage& stage);
Size emit(Frame& frame, const ScatterStage& stage);

}  // namespace gw::codegen
