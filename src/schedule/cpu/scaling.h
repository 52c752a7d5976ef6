// Floats that are multiplied as whole numbers: how their depth is cut into blocks that each have a
// scale, and which weights allow it. docs/precision.md gives the reasons and the error bounds.
#pragma once

#include <functional>

#include "schedule/cpu/candidates.h"
#include "schedule/cpu/weights.h"

namespace gw::cpu {

inline constexpr int64_t longest_block = 256;
// Whole vectors of floats, and whole unrolled rounds of words.
inline constexpr int64_t block_unit = 16;
// A block's typical magnitude is the one that this share of its elements reach, zeros aside.
inline constexpr int typical_share = 4;
// Each pass over a block with outliers takes out what is within this factor of the largest.
inline constexpr double outlier_band = 4;
// So many eighths of a key's channels are near its largest, and so for its values. It takes most of
// them, as nothing evens out the channels of attention's operands.
inline constexpr int near_eighths = 5;
inline constexpr double most_value_ratio = 64;
// No block of codes is longer, as a vector. Two such can't overflow a 32-bit sum, rounding and all.
inline constexpr float longest_codes = 46'000;
// Within this factor of 1, the squares of a block's elements and their sum are normal floats.
inline constexpr float most_moderate = 0x1p50;

// Some columns of one matrix as [tap][block][element][`width`], over the scaling's factors. What
// lies past the depth or the columns is 0.
std::vector<float> scaled_panel(const ConstantWeights& weights, size_t matrix, int64_t first,
                                int64_t count, int64_t width, const Scaling& scaling);

// The scalings of some products that share their left operand, which has `taps` equal parts.
class ScalingChoices {
 public:
  ScalingChoices(std::span<const Products> parts, int64_t taps, int64_t groups,
                 const ScheduleContext& context);

  // What all of them may round their operands to, if their weights are constant.
  std::optional<DType> operand_type() const { return operand_type_; }
  // Nothing if the weights don't allow it.
  std::optional<Scaling> with(const Instruction::Codes& codes);

 private:
  std::optional<Scaling> examined(bool decodes, float most_ratio);
  std::vector<float> factors(const Scaling& scaling, int64_t group) const;
  bool all_panels(const Scaling& scaling, std::optional<int64_t> group,
                  const std::function<bool(std::span<const float>)>& passes) const;

  int64_t taps_;
  int64_t groups_;
  bool has_few_rows_;
  std::vector<ConstantWeights> weights_;
  std::optional<DType> operand_type_;
  std::shared_ptr<const std::vector<float>> factors_;
};

// The cycles to turn an element of a left operand into a code.
double cycles_to_scale(const Scaling& scaling, const Target& target);

}  // namespace gw::cpu
