#include "codegen/kernel_frame.h"

namespace gw {

using namespace codegen;

// A constant is stored once. So a kernel that gathers from one that turns out to be packed for
// another, as a tied embedding is, is generated again.
std::vector<KernelCode> generate(const Schedule& schedule, const Target& target,
                                 const Progress& progress) {
  if (target.gpu) check_gpu_support(schedule, target);
  PackedTables tables;
  std::vector<KernelCode> codes;
  std::vector<std::set<int>> wanting(schedule.kernels.size());
  const auto generate_kernel = [&](size_t i) {
    const Surroundings surroundings{schedule.storages, target, tables, wanting[i]};
    return (target.gpu ? generate_for_gpu : generate_for_cpu)(surroundings, schedule.kernels[i]);
  };
  while (codes.size() < schedule.kernels.size()) {
    progress("generating kernels", std::ssize(codes), std::ssize(schedule.kernels));
    codes.push_back(generate_kernel(codes.size()));
  }
  for (size_t i = 0; i < codes.size(); ++i) {
    bool is_stale = false;
    for (const int storage : wanting[i]) {
      const Tensor& constant = schedule.storages[storage].constant;
      if (bit_width(constant.dtype()) == 4) add_nibble_table(constant, tables);
      is_stale = is_stale || tables.contains(identity_of(constant));
    }
    if (is_stale) codes[i] = generate_kernel(i);
  }
  return codes;
}

}  // namespace gw
