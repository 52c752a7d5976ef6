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
  PackedTables tables;
  std::vector<KernelCode> codes;
  std::vector<std::set<int>> wanting(fused.kernels.size());
  const auto generate_kernel = [&](size_t i) {
    const Surroundings surroundings{fused.storages, target, tables, wanting[i]};
    const Kernel& kernel = fused.kernels[i];
    if (const auto* on_gpu = std::get_if<GpuSchedule>(&schedules[i]))
      return generate_for_gpu(surroundings, kernel, *on_gpu);
    const auto* on_cpu = std::get_if<CpuSchedule>(&schedules[i]);
    return on_cpu ? generate_for_cpu(surroundings, kernel, *on_cpu) : KernelCode();
  };
  while (codes.size() < fused.kernels.size()) {
    progress("generating kernels", std::ssize(codes), std::ssize(fused.kernels));
    codes.push_back(generate_kernel(codes.size()));
  }
  for (size_t i = 0; i < codes.size(); ++i) {
    bool is_stale = false;
    for (const int storage : wanting[i]) {
      const Tensor& constant = fused.storages[storage].constant;
      if (bit_width(constant.dtype()) == 4) add_nibble_table(constant, tables);
      is_stale = is_stale || tables.contains(identity_of(constant));
    }
    if (is_stale) codes[i] = generate_kernel(i);
  }
  // A GPU takes subnormal numbers at full speed.
  if (flushes_weights && !target.gpu) flush_weights(codes, tables);
  return codes;
}

}  // namespace gw
