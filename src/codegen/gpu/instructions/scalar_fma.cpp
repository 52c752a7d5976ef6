// Products of any type on any GPU, by one multiply-add for each pair of elements. Thread
// 4 * quad + member holds the columns 2 * member and the next, of the rows `quad` and `quad + 8`.
#include <array>

#include "codegen/gpu/instructions/instruction.h"
#include "codegen/maths/arithmetic.h"
#include "codegen/maths/narrow_floats.h"

namespace gw::codegen::gpu {
namespace {

// Four neighbouring words become one wide load.
constexpr int load_words = 4;
using Words = std::array<Val, load_words>;

class ScalarFma final : public ProductInstruction {
 public:
  ScalarFma()
      : ProductInstruction(
            {.name = "fma",
             .warp_threads = 32,
             .rows = 16,
             .columns = 8,
             .words = load_words,
             .unit = 1,
             .is_legal = [](const Target&, const gpu_schedule::Arithmetic&) { return true; }}) {}

  Shape lane_extents() const override { return {8, 4}; }

  std::pair<Size, Size> place_of_sum(const std::vector<Size>& lane, int number) const override {
    return {number / 2 * 8 + lane[0], lane[1] * 2 + number % 2};
  }

  Val pack(const std::function<Val(int)>& element,
           const gpu_schedule::Arithmetic& arithmetic) const override {
    const std::optional<DType> half = arithmetic.rounds_to;
    return half ? widen(narrow(element(0), *half), *half) : element(0);
  }

  void multiply(const Step& step, std::span<const Sums> sums) const override {
    const Warp& warp = step.warp;
    step.group.builder.loop(0, step.tile.step_words, load_words, [&](const Size& word) {
      const auto read = [&](const Shared& operand, const Size& line) {
        Words loaded;
        for (int i = 0; i < load_words; ++i)
          loaded[i] = operand.get(line * step.tile.pitch() + word + i);
        return loaded;
      };
      std::vector<Words> lefts(2 * static_cast<size_t>(warp.down));
      for (int r = 0; r < 2 * warp.down; ++r)
        lefts[r] = read(step.left, warp.first_row + r * 8 + warp.lane[0]);
      for (size_t matrix = 0; matrix < sums.size(); ++matrix) {
        for (int c = 0; c < 2 * warp.across; ++c) {
          const Words right = read(step.rights[matrix],
                                   warp.first_column + c / 2 * columns + warp.lane[1] * 2 + c % 2);
          for (int r = 0; r < 2 * warp.down; ++r) {
            const Variable& sum = sums[matrix][r / 2 * warp.across + c / 2][r % 2 * 2 + c % 2];
            Val total = sum.get();
            for (int i = 0; i < load_words; ++i) total = multiply_add(lefts[r][i], right[i], total);
            sum.set(total);
          }
        }
      }
    });
  }
};

}  // namespace

const ProductInstruction& scalar_fma() {
  static const ScalarFma instruction;
  return instruction;
}

}  // namespace gw::codegen::gpu
