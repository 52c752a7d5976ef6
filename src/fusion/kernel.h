// The result of fusion: kernels, whose stages each have the form loads -> anchor -> stores, and the
// memory that they use.
#pragma once

#include <algorithm>
#include <memory>
#include <optional>
#include <string>
#include <variant>
#include <vector>

#include "fusion/formula.h"
#include "fusion/zero_rows.h"
#include "graph/graph.h"

namespace gw {

struct Storage {
  enum class Kind : uint8_t { Input, Output, Constant, Temporary };
  Kind kind;
  DType dtype;
  Size count;
  int index = 0;  // Of the input or output.
  Tensor constant;
};

// Where a value lies: element [i...] is at offset + sum(i * strides).
struct Placement {
  int storage;
  Size offset;
  Shape strides;
};

// No anchor.
struct LoopStage {
  Formula body;  // Over (element).
};

// Reductions over the same rows, in as many passes as depend on each other.
struct ReduceStage {
  // Over (row, position). Value i is reduced by reductions[i] to AnchorResult{i}.
  Formula body;
  std::vector<Reduction> reductions;
  std::vector<int> passes;  // The pass in which each reduction runs.
  bool lanes_across_rows = false;

  // A split reduction takes one launch for each pass and one for the stores. Each merges the
  // partial results of the passes before its own.
  struct Split {
    Size chunks;
    int pass;
    std::vector<int> partials;  // For each reduction, the storage of its [chunk, row] results.
  };
  std::optional<Split> split;

  int pass_count() const { return *std::max_element(passes.begin(), passes.end()) + 1; }
};

// Matrix formulas are over (batch, row, column).
inline constexpr int batch_coordinate = 0;
inline constexpr int row_coordinate = 1;
inline constexpr int column_coordinate = 2;

// Products of one width, which share the left operand and an epilogue.
struct Products {
  DType dtype;               // Of the sums.
  std::vector<Formula> rhs;  // Over (batch, depth, column).
  Formula epilogue;  // Over (batch, row, column). AnchorResult{i} is the product with rhs[i].
  bool has_many_rows = false;         // They are the pixels of an image of open size.
  std::optional<DType> operand_type;  // As their ops have it, if they agree.
};

struct MatMulStage {
  Formula lhs;  // Over (batch, row, depth).
  std::vector<Products> parts;
};

// The input of an anchor that slides a window. There are at least two spatial axes.
struct SlidingInput {
  Geometry geometry;
  Shape input_shape;
  Shape output_shape;
  Formula source;    // Over (line, element): a line is the last spatial axis with its channels.
  uint8_t fill = 0;  // What a convolution's padding reads as.
  // Where lanes might run along a line of one channel: the same input with its longest axes last,
  // and a source over (line, channel, pixel).
  std::shared_ptr<const SlidingInput> planes;
};

struct ConvStage {
  SlidingInput input;
  int64_t groups;
  Products products;  // A batch of 1, a row for each output pixel and a column for each filter.
};

// Pooling, or a depthwise convolution: a weighted sum.
struct WindowStage {
  SlidingInput input;
  DType dtype;  // Of the result.
  Reduction reduction;
  std::optional<Formula> weights;  // Over (batch of 1, tap, channel).
  Formula epilogue;                // Over (batch of 1, pixel, channel).
};

// softmax(score(queries x keys)) x values.
struct AttentionStage {
  Formula queries;  // Over (batch, query, depth).
  Formula keys;     // Over (batch, depth, key).
  Formula values;   // Over (batch, key, column).
  // Over (batch, query, key). The first value is the score of the product AnchorResult{0}. A second
  // value, if any, is at least the score of any product no larger in magnitude than that.
  Formula score;
  ZeroRows zero_rows;
  Formula epilogue;                   // Over (batch, query, column).
  std::optional<DType> operand_type;  // As both products have it, if they agree.

  // Where the queries may be few, a launch of its own comes first. If they are, it goes through
  // the keys in chunks. The second launch merges those, or else does all of the work.
  struct Split {
    int64_t most_queries;  // So many for each head count as few.
    Size chunks;
    // The storage of [batch, query, chunk] times a row's sums, its largest score and its total.
    int partials;
    bool is_first;
  };
  std::optional<Split> split;
};

// A running reduction along one axis.
struct ScanStage {
  Formula body;  // Over (row, position). AnchorResult{0} is the reduction of its value so far.
  Reduction reduction;
};

// Copies the data into the dense result, and then writes the updates over it in order.
struct ScatterStage {
  Formula data;     // Over (outer, element).
  Formula updates;  // Over (outer, position, inner).
  Formula indices;  // Over (position), with a value for each indexed axis.
  Shape extents;    // Of the indexed axes.
  std::optional<Reduction> reduction;
  int result;
};

// Work that the runtime does itself, on dense tensors.
struct CallStage {
  Value call;
  std::vector<int> storages;  // Of the operands, then of the results.
};

using Stage = std::variant<LoopStage, ReduceStage, MatMulStage, ConvStage, WindowStage,
                           AttentionStage, ScanStage, ScatterStage, CallStage>;

struct Result {
  Value value;
  Placement placement;
};

// A tensor that one stage of a kernel makes for the next, a line at a time. Its storage is never
// allocated: the lines pass through a thread's scratch memory.
struct Handoff {
  int storage;
  Size lines;
  Size line_length;  // In elements.
};

// One launch.
struct Kernel {
  std::string kind;
  std::vector<Stage> stages;   // Each but the last gives its whole result to the next.
  std::vector<Value> members;  // The values that it computes, in the graph's order.
  std::vector<Result> results;
  Size flops;
  Size bytes;
  // The 16-bit float in which the model gives its products their operands, if it does.
  std::optional<DType> half_operands;
  std::vector<Handoff> handoffs;  // One between each two stages.
};

// A fusion that wasn't made.
struct Refusal {
  std::vector<Value> values;
  std::string reason;
};

struct FusedGraph {
  std::vector<Storage> storages;
  std::vector<Kernel> kernels;
  std::vector<Refusal> refusals;
};

}  // namespace gw
