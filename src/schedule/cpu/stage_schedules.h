// The schedule of each kind of stage on a CPU. docs/architecture.md defines the terms.
#pragma once

#include <array>
#include <map>
#include <memory>
#include <set>
#include <variant>

#include "fusion/kernel.h"
#include "schedule/instruction.h"

namespace gw::cpu {

// How much each task of a simple stage holds.
struct TaskSize {
  int64_t work;  // In simple operations.
  Size rows;     // What that comes to.
};

// Axes are numbered as in the stage's one coordinate.
struct LoopSchedule {
  int lane_axis;
  int lanes;
  TaskSize task;
  int64_t prefetch_elements;  // How far ahead it fetches, or 0.
  // The last axis is short, and its elements are computed as separate vectors and interleaved.
  bool interleaves = false;
};

// A loop over squares, for values that lie along another axis than the results. Those are read
// along that axis, and transposed in registers.
struct SquaresSchedule {
  int lane_axis;
  int cross_axis;
  int lanes;
  std::set<ExprId> transposed;
  int64_t block;  // A task's row is a block of so many elements along both axes.
  TaskSize task;
  bool is_unrolled = false;  // Whole squares stay in registers.
};

struct ReduceSchedule {
  bool lanes_across_rows;
  int lane_axis;  // Among the axes of that coordinate.
  int lanes;
  TaskSize task;
  // The costly values that are kept for later passes, with the pass that computes each.
  std::map<ExprId, int> kept;
  bool fetches_next_row = false;  // In the second pass, which finds its own in the cache.
  // Each pass goes over as many short rows as have so many elements, or 0 for one row at a time.
  int64_t block_elements = 0;
  // So many rows that lie side by side take a few positions at a time together, or else 0.
  int64_t band_rows = 0;
};

struct ScanSchedule {
  int lanes;           // Across the rows.
  int64_t block_rows;  // So many take each step together.
  TaskSize task;
};

struct ScatterSchedule {
  int lanes;
  TaskSize task;
};

// The sums that stay in registers: a few rows times one panel of columns.
struct Tile {
  const Instruction* instruction;
  DType dtype;  // Of the sums.
  int lanes;
  int vectors;  // Across a strip.
  int rows;
  int unrolled_words;  // A tile can prefetch one line for each so many.
  int prefetch_bytes;  // How far ahead it fetches its own panel into the nearest cache, or 0.
  // Tiles of up to so many rows call a function that all kernels share, which compiles sooner.
  int most_shared_rows = 0;
  // A panel that was packed for a CPU with more room in its registers is multiplied in strips.
  int strips = 1;
  int idle_vectors = 0;  // At the panel's end, which aren't multiplied.

  int panel_vectors() const { return vectors * strips + idle_vectors; }
  int panel_width() const { return lanes * panel_vectors(); }
  int unit() const { return instruction->facts.unit; }
  DType left_type() const { return instruction->facts.left.value_or(dtype); }
};

// The limits within which a run cuts rows into blocks. The costs are those of a plan's Grid, for a
// cell of one row.
struct Blocking {
  int64_t most_rows;
  int64_t least_rows;
  float task_cost = 0;
  float prepare_cost = 0;
};

// How far ahead of a stream of weights each line is fetched, in bytes. 0 is not at all.
struct Prefetches {
  int64_t into_second = 0;
  int64_t into_nearest = 0;
  int64_t passing = 0;
};

// A product of very few rows reads each weight once, and so runs at the memory's speed.
struct Streaming {
  static constexpr int most_rows = 2;

  int64_t block_depth;  // Sums go in blocks, which keeps their rounding error small.
  int least_sums;       // So many independent ones hide a multiply-add's latency.
  Prefetches prefetches;
};

// Where a tile finds its panel.
enum class RightOperand : uint8_t {
  Stored,     // In the file, ready to multiply.
  Decoded,    // In the file, in a narrow form that is widened for each block of rows.
  Evaluated,  // Its formula is packed for each block of rows.
};

// How an instruction that has codes cuts a row of the left operand, or a pixel's channels.
struct Scaling {
  int64_t depth;
  int64_t blocks;  // Each has a scale, and is a segment of the depth.
  int64_t length;  // Of each. Zeros fill what the depth doesn't.
  bool decodes;    // The weights keep a narrower form in the file.
  // Unless they do, each place along the depth has a power of two, by which the left operand is
  // multiplied and the weights are divided.
  std::shared_ptr<const std::vector<float>> factors;
};

// A block of rows times the panels of some right operands.
struct ProductSchedule {
  Tile tile;
  RightOperand right;
  // A block of the depth is several whole segments, or a part of one.
  int64_t block_segments;
  int64_t block_length;
  int64_t group_panels;  // These are multiplied together, while they stay in cache.
  bool prefetches_next_block;
  int decode_prefetch_bytes;
  std::optional<Streaming> streaming;
  std::optional<Scaling> scaling;
  bool fetches_next_results = false;  // An epilogue fetches what the next tile's reads and writes.
  // Where the columns turn out to be no more than so many, lanes run along the depth instead.
  int64_t most_dotted_columns = 0;
};

// A few rows become bytes, and multiply 4-bit weights as those lie in the file.
struct NibbleStreaming {
  static constexpr int most_rows = 16;

  const Instruction* instruction;
  int tile_rows;
  Scaling scaling;  // Each of its blocks lies within one of the weights' own.
  Prefetches prefetches;
};

struct MatMulSchedule {
  std::vector<ProductSchedule> parts;
  Blocking blocking;
  bool packs_left;  // Otherwise the left operand is read where it lies.
  bool is_serial;
  std::optional<NibbleStreaming> nibbles;
};

struct DirectConvSchedule {
  ProductSchedule product;
  Blocking blocking;
  bool skips_padding = false;  // A tile leaves out the taps that lie in the padding for all of it.
};

struct WinogradSchedule {
  std::array<int, 2> outputs;  // Of a square, along each axis.
  Tile tile;
  Blocking blocking;  // A row is a square.
};

// Pooling, and convolutions whose groups fit a vector.
struct WindowSchedule {
  int64_t pixels;  // Neighbours in a line, which share their loads.
  int lanes;       // Along the channels.
  int64_t unrolled_taps;
  int64_t most_edge_tiles;  // Up to so many tiles at a line's ends get code of their own.
  int64_t block_channels;   // Their epilogue runs together.
  TaskSize task;
  // Where rows are too few for many threads, a run may also cut the channels into cells of so many.
  std::optional<int64_t> cell_channels;
  float cell_task_cost = 0;
};

// Pooling and convolutions, with lanes along a line of one channel.
struct PlanarSchedule {
  int lanes;
  // The tile: so many vectors of each of so many lines, for each of so many filters.
  int vectors;
  int lines;
  bool joins_lines;  // A tile of one line runs on into the next, so that short lines fill it.
  // A window's lines are unrolled in place of its columns, so that a tile's lines share loads.
  bool shares_lines;
  int64_t unrolled_taps;
  // A task is a block of rows and pixels, for one group, or for several if their planes are small.
  Size block_groups;
  Size block_rows;
  Size block_pixels;
  int64_t block_work;  // In elements of padded input, from which those three follow.
  int64_t filters;     // Of a tile. With more in a group, each so many are a task.
  // A line's pixels are first sorted by their place within a stride, so that loads are contiguous.
  bool splits_phases;
  bool pools_down_first;               // A window's lines are combined before its columns.
  std::optional<int64_t> block_terms;  // A deep sum is taken in blocks of at most so many.
};

struct AttentionSchedule {
  Tile tile;          // Of both products, so that the scores pass from one to the other in place.
  Blocking blocking;  // Of the queries.
  int64_t block_keys;
  int64_t prefetch_keys;
  int bound_lanes;  // For the search for the largest element, by which masked keys are skipped.

  // Where both products may take 16-bit codes. Floats remain for what the codes can't hold.
  struct Codes {
    Tile tile;  // Of the same shape.
    Scaling scaling;
    int64_t least_queries;  // Fewer aren't worth making codes of the keys for.
  };
  std::optional<Codes> codes;
  // For the first launch of a split: so many keys or values are read, and then used at once.
  int64_t step_keys = 0;
};

using StageSchedule =
    std::variant<LoopSchedule, SquaresSchedule, ReduceSchedule, ScanSchedule, ScatterSchedule,
                 MatMulSchedule, DirectConvSchedule, WinogradSchedule, WindowSchedule,
                 PlanarSchedule, AttentionSchedule>;

}  // namespace gw::cpu
