// How a kernel runs on a GPU: the size of its workgroups, and a struct for its kind of stage.
#pragma once

#include "schedule/context.h"
#include "schedule/gpu/instruction.h"

namespace gw {
namespace gpu_schedule {

// A thread takes one element.
struct Loop {};

// A thread takes one row.
struct Scan {};

struct Reduce {
  int sharers;       // The threads that share a row: a power of two.
  bool across_rows;  // Whether neighbouring threads take neighbouring rows, or positions.
};

struct Scatter {
  Size owners;  // The threads between which the indexed rows are divided.
};

// How a product's right operand, or a window's weights, are read.
struct Right {
  // A load of a constant that reads a row-major copy, in place of the model's own order.
  struct Copy {
    ExprId load;
    int64_t columns;
    bool operator==(const Copy&) const = default;
  };
  std::vector<Copy> copies;
  bool along_depth = false;  // Whether neighbouring threads read down a column, or along a row.

  bool operator==(const Right&) const = default;
};

// A thread works out one element of the result.
struct Window {
  Right weights;
};

// The block of a product's result that one workgroup works out.
struct Tile {
  const Instruction* instruction;
  Arithmetic arithmetic;
  int rows;
  int columns;
  int step_words;  // Of each line, that pass through shared memory at a time.
  int warps_down;
  int warps_across;
  int right_buffers;  // The right operands that are in shared memory together.
  // A sum of floats that may be longer than the first is taken in blocks of the second.
  int64_t longest_plain_sum;
  int64_t sum_block;

  int threads() const { return warps_down * warps_across * instruction->warp_threads; }
  int step() const { return step_words * instruction->unit; }
  DType word_type() const { return instruction->word_type(arithmetic); }
  // Words from one line to the next. The gap puts the lines that a warp reads in different banks.
  int pitch() const { return step_words + 4; }
};

struct MatMul {
  Tile tile;
  bool left_along_depth;      // Whether neighbouring threads read along a row, or down a column.
  std::vector<Right> rights;  // Those of each part in turn.
};

// Direct, or a product whose left operand is the windows.
struct Conv {
  std::variant<Window, MatMul> algorithm;
};

// The tile's rows are queries. Its columns are keys in the first product, and the result's columns
// in the second.
struct Attention {
  Tile tile;
  int panels;  // The tiles of the result that share one workgroup's scores.
  bool queries_along_depth;
  Right keys;
  Right values;
};

// From one row of a tile's scores to the next. An odd number spreads a column over the banks.
inline int score_pitch(const Tile& tile) { return tile.columns + 1; }

}  // namespace gpu_schedule

struct GpuSchedule {
  int threads = 0;  // Of a workgroup.
  std::variant<gpu_schedule::Loop, gpu_schedule::Reduce, gpu_schedule::MatMul, gpu_schedule::Conv,
               gpu_schedule::Window, gpu_schedule::Attention, gpu_schedule::Scan,
               gpu_schedule::Scatter>
      stage;
};

std::vector<Costed<GpuSchedule>> gpu_candidates(const Kernel& kernel,
                                                const ScheduleContext& context);
std::string describe(const GpuSchedule& schedule);
std::optional<DType> operand_type_of(const GpuSchedule& schedule);
std::vector<WeightLayout> weight_layouts(const GpuSchedule& schedule);

}  // namespace gw
