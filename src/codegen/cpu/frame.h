// What the emitter of a CPU kernel works with: its function, its buffers and its scratch memory.
#pragma once

#include <map>
#include <set>
#include <span>

#include "codegen/codegen.h"
#include "codegen/cpu/panels.h"
#include "codegen/point.h"

namespace gw::codegen {

class Frame final : public Memory {
 public:
  Frame(std::span<const Storage> storages, const Target& target, PackedTables& tables)
      : storages(storages), target(target), tables(tables) {}

  Pointer buffer(int storage) override;
  std::optional<Table> packed_table(int storage, bool is_gathered) override;
  // Has a storage lie elsewhere, for the code that is emitted from now on.
  void redirect(int storage, const Pointer& start) { buffers_[storage] = start; }
  Pointer weight(PackedWeight packed, DType dtype);
  // Memory that lasts for one call. Reading a vector past its end is safe.
  Pointer scratch(DType dtype, const Size& count);
  Point point(const Formula& formula);
  // Lanes for the elements that a formula gives.
  int lanes(const Formula& formula) const;

  KernelCode finish(const Size& tasks);

  Builder builder;
  std::span<const Storage> storages;
  const Target& target;
  PackedTables& tables;
  std::set<int> wants_table;  // Constants that would be read from one, if they had one.

 private:
  KernelCode code_;
  std::map<int, Pointer> buffers_;
  std::map<std::string, std::string> weights_;  // The buffer of each key.
};

// The compute type of a formula's first value.
inline DType value_type(const Formula& formula) {
  return compute_type(formula.exprs[formula.values[0]].dtype);
}

// About how many simple operations a task should hold, so that a small kernel stays on one thread.
inline constexpr int64_t least_task_work = 32'768;

// The size of the blocks, at most `limit`, that cut `total` into as few and as even parts as may
// be.
Size even_block(const Size& total, const Size& limit);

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
