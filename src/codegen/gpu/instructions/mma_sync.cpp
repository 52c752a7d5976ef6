// NVIDIA's mma.sync.m16n8k16, which multiplies 16-bit floats into f32 sums.
#include <fmt/format.h>

#include "codegen/gpu/instructions/fragments.h"
#include "codegen/maths/arithmetic.h"

namespace gw::codegen::gpu {
namespace {

void multiply_once(DType half, const LeftFragment& left, const RightFragment& right,
                   const SumFragment& sums) {
  Builder& builder = *left[0].builder;
  const auto operand = [&](const Val& word) {
    return half == DType::F16 ? reinterpret(word, half).name : word.name;
  };
  const std::array a{operand(left[0]), operand(left[1]), operand(left[2]), operand(left[3])};
  const std::array b{operand(right[0]), operand(right[1])};
  const std::array c{sums[0].get().name, sums[1].get().name, sums[2].get().name,
                     sums[3].get().name};
  constexpr const char* results = "!llvm.struct<(f32, f32, f32, f32)>";
  const Val product = builder.define(
      DType::F32, 4,
      fmt::format("nvvm.mma.sync A[{0}] B[{1}] C[{2}] {{layoutA = #nvvm.mma_layout<row>, layoutB = "
                  "#nvvm.mma_layout<col>, multiplicandAPtxType = #nvvm.mma_type<{3}>, "
                  "multiplicandBPtxType = #nvvm.mma_type<{3}>, shape = #nvvm.shape<m = 16, n = 8, "
                  "k = 16>}} : ({4}, {4}, f32) -> {5}",
                  fmt::join(a, ", "), fmt::join(b, ", "), fmt::join(c, ", "), to_string(half),
                  half == DType::F16 ? "vector<2xf16>" : "i32", results));
  for (size_t i = 0; i < sums.size(); ++i) {
    sums[i].set(builder.define(
        DType::F32, 1, fmt::format("llvm.extractvalue {}[{}] : {}", product.name, i, results)));
  }
}

bool can_run(const Target& target, const gpu_schedule::Arithmetic& arithmetic) {
  return arithmetic.rounds_to && target.gpu->has_mma;
}

class MmaSync final : public FragmentInstruction {
 public:
  MmaSync() : FragmentInstruction("mma.sync", can_run) {}

 private:
  void multiply_fragments(Workgroup&, DType half, std::span<const LeftFragment> lefts,
                          std::span<const RightFragment> rights, const Sums& sums) const override {
    for (size_t i = 0; i < sums.size(); ++i)
      multiply_once(half, lefts[i / rights.size()], rights[i % rights.size()], sums[i]);
  }
};

}  // namespace

const ProductInstruction& mma_sync() {
  static const MmaSync instruction;
  return instruction;
}

}  // namespace gw::codegen::gpu
