#include "base/overloaded.h"
#include "codegen/cpu/frame.h"

namespace gw {
namespace {

using namespace codegen;

KernelCode generate_kernel(Frame& frame, const Kernel& kernel) {
  const Overloaded generate{[](const CallStage&) { return KernelCode(); },
                            [&](const auto& stage) { return frame.finish(emit(frame, stage)); }};
  return std::visit(generate, kernel.stage);
}

}  // namespace

// A constant is stored once. So a kernel that gathers from one that turns out to be packed for
// another, as a tied embedding is, is generated again.
std::vector<KernelCode> generate(const Schedule& schedule, const Target& target,
                                 const Progress& progress) {
  PackedTables tables;
  std::vector<KernelCode> codes;
  std::vector<std::set<int>> wanting;
  for (const Kernel& kernel : schedule.kernels) {
    progress("generating kernels", std::ssize(codes), std::ssize(schedule.kernels));
    Frame frame(schedule.storages, target, tables);
    codes.push_back(generate_kernel(frame, kernel));
    wanting.push_back(frame.wants_table);
  }
  for (size_t i = 0; i < codes.size(); ++i) {
    bool is_stale = false;
    for (const int storage : wanting[i]) {
      const Tensor& constant = schedule.storages[storage].constant;
      if (bit_width(constant.dtype()) == 4) add_nibble_table(constant, tables);
      is_stale = is_stale || tables.contains(identity_of(constant));
    }
    if (!is_stale) continue;
    Frame frame(schedule.storages, target, tables);
    codes[i] = generate_kernel(frame, schedule.kernels[i]);
  }
  return codes;
}

}  // namespace gw
