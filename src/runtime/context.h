// What one thread needs to run a program: its inputs, its outputs and its working memory.
#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>
#include <string_view>
#include <vector>

#include "base/error.h"
#include "base/random_key.h"
#include "base/tensor.h"
#include "runtime/execution.h"
#include "runtime/signature.h"
#include "runtime/stream.h"

namespace gw {

namespace gpu {
class Block;
}

// A run whose input sizes are those of the run before allocates nothing. After an Error, the
// context is still good for another run, and its state is as it was. Only a kernel that faults on a
// GPU ends that: the driver then fails every later call of the process.
class Context {
 public:
  explicit Context(const Program& program);
  const Program& program() const { return resources_.program; }

  // Inputs aren't copied, and stay set for later runs. `data` must outlive those runs.
  void set_input(size_t index, DType dtype, std::span<const int64_t> dims, const void* data);
  void set_input(size_t index, const Tensor& tensor);
  void set_input(std::string_view name, const Tensor& tensor);
  void set_inputs(const NamedTensors& tensors);

  // Has later runs write an output into the caller's memory, which must not overlap an input or
  // another output. Null hands the output back to the context.
  void set_output(size_t index, void* data, size_t capacity_bytes);

  // The same two, for memory on the program's GPU. It needs only the alignment of its elements.
  void set_device_input(size_t index, DType dtype, std::span<const int64_t> dims, Address data);
  void set_device_output(size_t index, Address data, size_t capacity_bytes);
  // Whether the outputs that are the context's own stay on the GPU, for `output_block`.
  void keep_outputs_on_device(bool keeps);
  // That of the GPU, in which the work of runs is queued.
  gpu::Queue& queue();

  // Decides what random operators draw in the next run. Each run counts itself.
  void set_random_state(const RandomState& state) { random_ = state; }
  const RandomState& random_state() const { return random_; }

  // The state that runs read and update. It is the context's own, until it is given another.
  Stream& stream();
  void use_stream(std::shared_ptr<Stream> stream) { stream_ = std::move(stream); }

  // Works out all sizes from the inputs' sizes. run() does this itself.
  void prepare();
  void run(const LaunchObserver& after_each_launch = {});
  // The same, but the caller then ends the run on the stream, with its `commit` or `undo`.
  void run_tentatively(const LaunchObserver& after_each_launch = {});
  // Stops a run in progress before its next launch. Any thread may call this.
  void cancel() { resources_.cancelled = true; }
  // It is called before each launch and each trip of a loop, and stops the run by throwing.
  void set_progress(Progress progress) { resources_.progress = std::move(progress); }
  void set_timer(LaunchTimer timer) { resources_.timer = std::move(timer); }
  void set_kernel_hook(KernelHook hook) { resources_.before_kernel = std::move(hook); }

  // After prepare().
  const Bindings& bindings() const { return execution_.bindings(); }
  // False for an output whose sizes depend on the inputs' values. Only a run gives its dims.
  bool is_sized_by_input_sizes(size_t output) const { return execution_.is_sized_on_entry(output); }
  const Dims& output_dims(size_t index) const;
  // After run(). The next run may overwrite the elements.
  const void* output_data(size_t index) const;
  Tensor output(size_t index) const;
  std::vector<Tensor> outputs() const;
  // After run(), for an output that stayed on the GPU, and otherwise nothing.
  std::optional<Address> output_on_device(size_t index) const;
  // Null unless it is the context's own too. No run overwrites a block that someone else holds.
  std::shared_ptr<gpu::Block> output_block(size_t index) const;

 private:
  struct DeviceSpan {
    Address start;
    size_t bytes;
  };
  struct InputSlot {
    bool is_set = false;
    Dims dims;
    std::span<const std::byte> memory;
    std::optional<DeviceSpan> on_device;  // In place of that memory.
    Tensor keep_alive;
    DeviceMemory spare;
  };
  struct OutputSlot {
    size_t bytes = 0;  // 0 until it is placed in a run.
    std::span<std::byte> callers;
    std::optional<Tensor> owned;
    std::optional<Tensor> previous;  // Kept while it is an input.
    void* address = nullptr;
    Address on_device;  // Where the kernels write it.
    DeviceMemory spare;
    std::optional<DeviceSpan> callers_on_device;
    std::vector<std::shared_ptr<gpu::Block>> blocks;  // Of this run, and then of earlier ones.
  };

  InputSlot& take_input(size_t index, DType dtype, std::span<const int64_t> dims, bool is_null);
  void check_room(size_t index, size_t capacity_bytes) const;
  void check_callers_output(size_t index) const;
  void check_device_memory(const TensorInfo& port, std::string_view role, DeviceSpan memory) const;
  bool overlaps(DeviceSpan lhs, DeviceSpan rhs) const;
  // The input on the GPU that shares bytes with the memory.
  std::optional<size_t> input_in(DeviceSpan memory) const;
  bool stays_on_device(const OutputSlot& output) const;
  Address place_in_callers_block(size_t index, DeviceSpan room);
  Address place_in_own_block(OutputSlot& output);
  Address place_anywhere(size_t index, const Dims& dims);
  void* place_output(size_t index, const Dims& dims);
  void send_inputs();
  void execute(const LaunchObserver& after_each_launch);
  bool has_state() const { return !program().plan().states.empty(); }

  Resources resources_;
  Execution execution_;
  std::vector<InputSlot> inputs_;
  std::vector<OutputSlot> outputs_;
  std::shared_ptr<Stream> stream_;
  Dims stream_signature_;  // That it is prepared for.
  RandomState random_;
  RandomKey random_key_{};
  DeviceMemory spare_for_key_;
  bool is_prepared_ = false;
  bool has_results_ = false;
  bool keeps_outputs_ = false;
};

// The outputs of one run, in the model's order.
std::vector<Tensor> run(const Program& program, const NamedTensors& inputs,
                        const Progress& progress = {}, const RandomState& random = {});

}  // namespace gw
