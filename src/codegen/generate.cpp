#include <algorithm>

#include "codegen/common/in_parallel.h"
#include "codegen/common/kernel_frame.h"
#include "codegen/common/subnormals.h"

namespace gw {

using namespace codegen;

// A constant is stored once. So a kernel that gathers from one that turns out to be packed for
// another, as a tied embedding is, is generated again.
std::vector<KernelCode> generate(const FusedGraph& fused, std::span<const KernelSchedule> schedules,
                                 const Target& target, bool flushes_weights,
                                 const Progress& progress) {
  if (target.gpu) check_gpu_support(fused, target);
  std::vector<KernelCode> codes(fused.kernels.size());
  std::vector<std::set<int>> wanting(fused.kernels.size());
  const auto generate_kernel = [&](size_t i, PackedTables& tables) {
    const Surroundings surroundings{fused.storages, target, tables, wanting[i]};
    const Kernel& kernel = fused.kernels[i];
    if (const auto* on_gpu = std::get_if<GpuSchedule>(&schedules[i]))
      return generate_for_gpu(surroundings, kernel, *on_gpu);
    const auto* on_cpu = std::get_if<CpuSchedule>(&schedules[i]);
    return on_cpu ? generate_for_cpu(surroundings, kernel, *on_cpu) : KernelCode();
  };
  std::vector<PackedTables> own_tables(codes.size());
  in_parallel(
      codes.size(), [&](size_t i) { codes[i] = generate_kernel(i, own_tables[i]); },
      [&](size_t i) {
        progress("generating kernels", static_cast<int64_t>(i), std::ssize(codes));
      });
  PackedTables tables;
  for (const PackedTables& own : own_tables) tables.insert(own.begin(), own.end());
  for (size_t i = 0; i < codes.size(); ++i) {
    bool is_stale =
        std::ranges::any_of(own_tables[i], [](const auto& own) { return own.second.is_read; });
    for (const int storage : wanting[i]) {
      const Tensor& constant = fused.storages[storage].constant;
      if (bit_width(constant.dtype()) == 4) add_nibble_table(constant, tables);
      is_stale = is_stale || tables.contains(identity_of(constant));
    }
    if (is_stale) codes[i] = generate_kernel(i, tables);
  }
  // A GPU takes subnormal numbers at full speed.
  if (flushes_weights && !target.gpu) flush_weights(codes, tables);
  return codes;
}

}  // namespace gw
