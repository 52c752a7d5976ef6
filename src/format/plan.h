// What a compiled model consists of, apart from its machine code and its weights.
#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <map>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "base/assumptions.h"
#include "base/dtype.h"
#include "base/size.h"
#include "base/state.h"

namespace gw {

// The kernel ABI. A call runs the tasks [begin, end), which are independent of all others.
// `scratch` is the calling thread's own, and aligned to 64 bytes. It lasts for the thread's calls
// in one launch, and its first 8 bytes start as 0, so that neighbouring tasks can share packed
// operands.
using KernelFunction = int32_t (*)(void* const* buffers, const int64_t* sizes, int64_t begin,
                                   int64_t end, void* scratch);
// On a GPU each task is a workgroup. A kernel takes a block of memory and a 64-bit offset in bytes
// for each buffer, the same for its status, which it writes only if it fails, and then the sizes.
// Each of those buffers starts at a multiple of `gpu_buffer_alignment`.
inline constexpr int64_t gpu_buffer_alignment = 16;
enum class KernelStatus : int32_t { Ok = 0, IndexOutOfRange = 1 };

// Each size of an input is a constant or a plain symbol. Sizes elsewhere use those symbols,
// and the ones that calls define.
struct TensorInfo {
  std::string name;
  DType dtype;
  Shape shape;
  // What the model calls each axis, which need not be its symbol. Empty where it has no name.
  std::vector<std::string> axis_names;

  const std::string* axis_name(size_t axis) const;
  // With the model's names in place of the symbols, to show to users.
  Shape named_shape() const;
};

// Weights and temporaries are aligned to 64 bytes. Inputs and outputs, to their element type.
struct Buffer {
  enum class Kind : uint8_t { Input, Output, Weight, Temporary };
  Kind kind;
  int index;   // Of the input, output or weight.
  Size bytes;  // Of a temporary, which lives from the first launch that names it to the last.
  std::optional<DType> dtype;  // A weight has none, nor has any buffer before format 4.
};

struct Plan;

// Work that the runtime does itself. Each routine is the graph's op of that name.
struct Call {
  enum class Routine : uint8_t {
    ReadSize,
    SortAscending,
    SortDescending,
    Suppress,
    SuppressRanked,  // Only in files of formats 1 and 2. It marks boxes that are already in order.
    Fourier,
    InverseFourier,
    If,
    Loop,
    Scatter,
  };
  Routine routine;
  // The launch's buffers hold the operands, and then the results.
  std::vector<TensorInfo> operands;
  std::vector<TensorInfo> results;
  std::vector<std::string> defines;  // Sizes that are known from here on.
  std::vector<Plan> bodies;  // They share the file's weights, and see the sizes around them.
  int carried = 0;
  int joined = 0;
  int axis = 0;
};

// Cells of work that the run groups into blocks, as many as suit its threads. No cell's result
// depends on its block. The kernel takes the number of blocks after its other sizes.
struct Grid {
  Size cells;
  Size least_blocks;  // The kernel's scratch memory holds a block of so coarse a cut.
  Size most_blocks;   // It has code for the blocks of so fine a cut.
  Size panels;        // The tasks that share a block, and what a thread has prepared for it.
  // Both count in the time that a task takes for one cell.
  float task_cost = 0;     // What a task costs however small its block, as to fetch its weights.
  float prepare_cost = 0;  // What each thread that works on a block spends on each of its cells.
};

// Another schedule of a GPU's launch, which tuning may put in its place. See Launch for the fields.
struct Alternative {
  std::string function;
  std::vector<int> buffers;  // The launch's own, perhaps in another order.
  std::vector<Size> sizes;
  Size tasks;
  int threads = 0;
  int64_t shared_bytes = 0;
  std::string schedule;
  bool has_size_table = false;
};

struct Launch {
  std::string function;  // Its symbol in the shared object. Equal kernels share one.
  std::vector<int> buffers;
  std::vector<Size> sizes;
  Size tasks;  // May be 0. With a grid, there are as many for each of its blocks.
  Size scratch_bytes;

  std::string name;
  std::string kind;
  std::vector<std::string> nodes;  // Source nodes.
  Size flops;
  Size bytes;  // Read and written.

  std::optional<Call> call;  // In place of a function.
  int threads = 0;           // On a GPU, of the workgroup that runs each task.
  std::optional<Grid> grid;
  std::string schedule;  // In words. Files of format 1 have none.
  // The accuracy that its products' operands keep, as the option of that name spells it. Files of
  // formats 1 and 2 have none.
  std::string compute;
  int64_t shared_bytes = 0;  // The dynamic shared memory of a workgroup of CUDA or HIP.
  std::vector<Alternative> alternatives;  // The cheapest first.
  bool has_size_table = false;  // A GPU's kernel reads its sizes from a buffer before its status.
};

// A fusion that the compiler considered and didn't make.
struct Declined {
  std::vector<std::string> nodes;
  std::string reason;
};

struct Plan {
  std::vector<TensorInfo> inputs;
  std::vector<TensorInfo> outputs;  // Each has a buffer of its own, which launches may also read.
  std::map<std::string, std::string> metadata;
  std::vector<Requirement> requirements;
  std::vector<Buffer> buffers;
  std::vector<Launch> launches;  // In the order in which they run.
  std::vector<Declined> declined;
  std::string lossy;  // What was traded for size or speed, in words that `verify` can repeat.
  Assumptions assumptions;
  bool takes_random_key = false;    // As one more input, after `inputs`.
  bool flushes_subnormals = false;  // In all its kernels, and in those of its bodies.
  std::vector<State> states;
  std::vector<std::string> last;  // The outputs that keep only their last position.
  // Whether it was compiled without `compute`, and the model's own would be faster.
  bool gains_from_own_types = false;

  // Those that callers see, which come before the states'.
  std::span<const TensorInfo> public_inputs() const;
  std::span<const TensorInfo> public_outputs() const;
  // Each state, under its input's name, with the type and the sizes that the model gives it.
  std::vector<TensorInfo> state_ports() const;
};

// The same, from all the inputs of a graph or a plan.
std::vector<TensorInfo> state_ports(std::span<const State> states,
                                    std::span<const TensorInfo> inputs);

// Visits the launches of a plan and of its bodies, each call before its bodies.
void for_each_launch(const Plan& plan, const std::function<void(const Launch&)>& visit);
void for_each_launch(Plan& plan, const std::function<void(Launch&)>& visit);

// Makes an alternative the launch's own schedule, which takes its place among the alternatives.
void swap_in(Launch& launch, size_t alternative);

// Sets the inputs' axis names, and gives an output's axis the name of an input's of the same size.
void name_axes(const AxisNames& names, std::vector<TensorInfo>& inputs,
               std::vector<TensorInfo>& outputs);

// Every size that the plan itself holds, without those of its bodies.
Shape sizes_in(const Plan& plan);
Shape sizes_in(const Launch& launch);

// A weight that is produced straight into the file, so that no second copy of it is held.
struct Weight {
  size_t bytes;
  std::function<void(std::span<std::byte> zeroed)> write;
};

// The same model for an older CPU of the same machine. Its weights are among the file's.
struct Fallback {
  std::vector<std::string> features;
  Plan plan;
  std::vector<std::byte> code;
};

// Everything that goes into a .weld file.
struct Package {
  // "x86_64" or "aarch64", or the API of a GPU: "cuda", "hip" or "opencl".
  std::string machine;
  // By LLVM's names, such as "avx2". A GPU has one, its architecture.
  std::vector<std::string> features;
  Plan plan;
  std::vector<std::byte> code;  // An ELF shared object, or a GPU's modules.
  std::vector<Weight> weights;
  std::vector<Fallback> fallbacks;  // The best first.

  const std::vector<std::string>& least_features() const {
    return fallbacks.empty() ? features : fallbacks.back().features;
  }
  void for_each_plan(const std::function<void(Plan&)>& visit) {
    visit(plan);
    for (Fallback& fallback : fallbacks) visit(fallback.plan);
  }
};

}  // namespace gw
