// What the emitter of any kernel works with: its function and its buffers.
#pragma once

#include <map>
#include <set>
#include <span>

#include "codegen/codegen.h"
#include "codegen/common/panels.h"
#include "codegen/common/point.h"
#include "fusion/stages.h"

namespace gw::codegen {

// What the kernels of a graph share.
struct Surroundings {
  std::span<const Storage> storages;
  const Target& target;
  PackedTables& tables;
  std::set<int>& wants_table;  // Constants that this kernel would read from one, if they had one.
};

class KernelFrame : public Memory, public Surroundings {
 public:
  explicit KernelFrame(const Surroundings& surroundings) : Surroundings(surroundings) {}

  Pointer buffer(int storage) final;
  std::optional<Table> packed_table(int storage, bool is_gathered) final;
  // Has a storage lie elsewhere, for the code that is emitted from now on.
  void redirect(int storage, const Pointer& start) { buffers_[storage] = start; }
  // Makes the code independent of where in their storages a kernel's slices start. The steps of an
  // unrolled loop then share one function.
  void take_starts_as_arguments(const Kernel& kernel);
  Pointer weight(PackedWeight packed, DType dtype);
  void share(Function function) { code_.shared.push_back(std::move(function)); }
  Point point(const Formula& formula) { return {builder, formula, *this}; }

  Builder builder;

 protected:
  // Call this after the builder has finished.
  KernelCode take_code(std::string mlir, const Size& tasks);

 private:
  Pointer argument(std::string name, DType dtype);

  KernelCode code_;
  std::map<int, Pointer> buffers_;
  std::map<int, int64_t> starts_;               // By storage.
  std::map<std::string, std::string> weights_;  // The buffer of each key.
};

KernelCode generate_for_cpu(const Surroundings& surroundings, const Kernel& kernel,
                            const CpuSchedule& schedule);
KernelCode generate_for_gpu(const Surroundings& surroundings, const Kernel& kernel,
                            const GpuSchedule& schedule);
// Throws an Error that names every node that has no GPU kernel.
void check_gpu_support(const FusedGraph& fused, const Target& target);

}  // namespace gw::codegen
