// What a model with state remembers from run to run. Any context of its program can run on it.
#pragma once

#include <memory>
#include <span>
#include <string_view>
#include <vector>

#include "runtime/execution.h"
#include "runtime/signature.h"
#include "runtime/state_memory.h"

namespace gw {

// One thread at a time may use it. Whatever throws Error leaves it as it was.
class Stream {
 public:
  explicit Stream(const Program& program);
  const Program& program() const { return program_; }

  // Of the axis that grows, or 0 if there is none.
  int64_t length() const;
  void rewind(int64_t length);
  // Row i of the batch becomes what row `rows[i]` was.
  void reorder(std::span<const int64_t> rows);
  void reset();
  std::unique_ptr<Stream> copy() const;

  // States go by their inputs' names.
  const std::vector<TensorInfo>& ports() const { return ports_; }
  // False until a run, or the caller, has given it one.
  bool has_value(std::string_view name) const { return held(name).stage == Stage::Set; }
  Tensor get(std::string_view name) const;
  void set(std::string_view name, const Tensor& value);
  // Has runs update the caller's memory, on a CPU. They fail if they would change its sizes.
  void lend(std::string_view name, const Dims& dims, void* data);

  // The rest is for a context, in this order.

  // It differs whenever a run would have to bind other sizes.
  const Dims& signature();
  // Takes the inputs' sizes, makes room for a run on them, and adds the states' own.
  void bind(SizeBinder& binder);
  Journal& start_run(Execution& execution);
  // For an output that isn't public, counted from the first such.
  Address place_output(size_t index, const Dims& dims);
  // One of these ends a run that has started.
  void commit();
  void undo();

 private:
  enum class Stage : uint8_t { Absent, Zeros, Set };  // Zeros are sized for a run yet to succeed.
  struct Held {
    StateMemory memory;
    size_t first_buffer;  // Among the ports that aren't public.
    Stage stage = Stage::Absent;
    int64_t room = 0;  // The most rows that this run may leave.
    int64_t next_length = 0;
  };
  struct Batch {
    int axis;
    int64_t lines;  // For each item, as where the batch and the heads are one axis.
  };

  const std::vector<State>& states() const { return program_.plan().states; }
  size_t index_of(std::string_view name) const { return find_port(ports_, name, "state"); }
  const Held& held(std::string_view name) const { return held_[index_of(name)]; }
  std::vector<Held> absent_states() const;
  void check_shape(size_t index, DType dtype, const Dims& dims) const;
  bool could_be_fixed_batch(const Shape& shape, int axis, int64_t rows) const;
  Batch batch_of(size_t index, int64_t rows) const;

  Program program_;
  std::unique_ptr<Device> device_;
  std::vector<TensorInfo> ports_;
  std::vector<Held> held_;
  std::vector<Address> buffers_;
  Journal journal_;
  Dims signature_;
};

// The sizes of a state before its first run. Throws Error if the bindings don't settle them.
Dims first_dims(const State& state, const TensorInfo& port, const Bindings& bindings);

}  // namespace gw
