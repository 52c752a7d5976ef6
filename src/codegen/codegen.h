// Turns kernels into machine code and packed weights.
#pragma once

#include <cstddef>
#include <functional>
#include <map>
#include <span>
#include <string>
#include <variant>
#include <vector>

#include "base/progress.h"
#include "format/plan.h"
#include "fusion/constant_view.h"
#include "schedule/schedule.h"
#include "target/target.h"

namespace gw {

// A constant, rearranged for the kernel that reads it.
struct PackedWeight {
  std::string key;  // Weights with one key have the same bytes.
  size_t bytes;
  std::function<void(std::span<std::byte> zeroed)> write;
  // The same with zeros for subnormal weights. Null for those that are never flushed.
  std::function<void(std::span<std::byte> zeroed)> write_flushed;
};

struct Function {
  std::string symbol;
  std::string mlir;
  int threads = 0;  // Of a GPU's workgroup.
};

// The symbols of the functions that kernels call start with this.
inline constexpr std::string_view shared_prefix = "shared_";

struct KernelCode {
  // An MLIR module that defines @kernel. It names no buffer, so equal kernels have equal text.
  std::string mlir;
  std::vector<std::variant<int, PackedWeight>> buffers;  // A number is a storage's.
  std::vector<Size> sizes;
  Size tasks;
  Size scratch_bytes;
  int threads = 0;  // Of a GPU's workgroup.
  std::optional<Grid> grid;
  std::vector<Function> shared;  // Those that it calls.
  int64_t shared_bytes = 0;      // The dynamic shared memory of a workgroup of CUDA or HIP.
  bool has_size_table = false;
};

// The product instructions that there is code for, for the scheduler to choose among.
std::span<const Instruction* const> product_instructions();
std::span<const gpu_schedule::Instruction* const> gpu_product_instructions();

// The code of each kernel. That of a call is empty.
std::vector<KernelCode> generate(const FusedGraph& fused, std::span<const KernelSchedule> schedules,
                                 const Target& target, bool flushes_weights,
                                 const Progress& progress);

struct MachineCode {
  std::vector<std::byte> shared_object;        // For a CPU.
  std::map<std::string, std::string> modules;  // By symbol, for a GPU.
  std::string assembly;
};

}  // namespace gw
