// What the emitter of a GPU kernel works with: the threads of one workgroup, which runs one task.
#pragma once

#include "codegen/common/kernel_frame.h"

namespace gw::codegen::gpu {

class Workgroup;

// An array that a workgroup's threads share.
struct Shared {
  Workgroup* group = nullptr;
  Pointer start;

  Val get(const Size& index) const { return load(start + index); }
  // Only within `publish`.
  void set(const Size& index, const Val& value) const;
};

class Workgroup final : public KernelFrame {
 public:
  Workgroup(const Surroundings& surroundings, int thread_count);

  const Size& task() const { return builder.first_task(); }
  Shared shared(DType dtype, int64_t count);

  // The only source of barriers. `writes` starts when every thread has finished reading shared
  // memory, and all see its results afterwards. It mustn't read what another thread writes in it.
  void publish(const Builder::Block& writes);
  // For a condition in which threads differ. Its body can't publish or shuffle.
  void only_if(const Condition& condition, const Builder::Block& body);
  // Gives each thread of the launch one of [0, count). Returns the number of tasks.
  Size for_each_element(const Size& count, const std::function<void(const Size&)>& body);

  // The 32 bits that another lane of the subgroup has.
  Val from_lane(const Val& word, const Size& lane);
  // Combines a value over `count` threads that are `stride` apart, for each of them. Both numbers
  // are powers of two.
  Val combine(Fn fn, Val value, int count, int stride = 1);

  KernelCode finish(const Size& tasks);

  const Gpu& gpu;
  const int threads;
  const Size thread;

 private:
  friend Shared;

  Val shuffle(const char* mode, const Val& word, const Val& lane);
  Val from_partner(const Val& value, int distance);

  std::string shared_addresses_;
  int64_t shared_bytes_ = 0;
  int names_ = 0;
  int divergence_ = 0;
  bool is_publishing_ = false;
};

// Each emits what one workgroup does for an anchor, and returns the number of workgroups.
Size emit(Workgroup& group, const LoopStage& stage, const gpu_schedule::Loop& schedule);
Size emit(Workgroup& group, const ReduceStage& stage, const gpu_schedule::Reduce& schedule);
Size emit(Workgroup& group, const ScanStage& stage, const gpu_schedule::Scan& schedule);
Size emit(Workgroup& group, const ScatterStage& stage, const gpu_schedule::Scatter& schedule);
Size emit(Workgroup& group, const WindowStage& stage, const gpu_schedule::Window& schedule);
Size emit(Workgroup& group, const MatMulStage& stage, const gpu_schedule::MatMul& schedule);
Size emit(Workgroup& group, const ConvStage& stage, const gpu_schedule::Conv& schedule);
Size emit(Workgroup& group, const AttentionStage& stage, const gpu_schedule::Attention& schedule);

}  // namespace gw::codegen::gpu
