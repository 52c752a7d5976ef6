// Apart from the recipes, so that checking the options needs no compiler.
#include <map>

#include "base/error.h"
#include "tools/model/precision.h"

namespace gw {

DType weight_type(const std::string& name) {
  const std::map<std::string, DType> types{
      {"fp16", DType::F16}, {"bf16", DType::BF16}, {"int8", DType::I8}, {"int4", DType::U4}};
  if (!types.contains(name)) {
    fail("weights: expected fp16, bf16, int8 or int4, but found '{}'", name);
  }
  return types.at(name);
}

void check(const PrecisionOptions& options) {
  const bool has_groups = options.weights && is_integer(weight_type(*options.weights));
  if (options.group_size && !has_groups) fail("a group size needs int8 or int4 weights");
  if (options.group_size && (*options.group_size < 16 || *options.group_size % 8 != 0)) {
    fail("the group size must be a multiple of 8 and at least 16, but is {}", *options.group_size);
  }
  if (options.calibration && !options.int8) fail("calibration data has no use without int8");
  if (options.int8 && (!options.calibration || options.calibration->names.empty())) {
    fail(
        "int8 needs typical inputs to calibrate on: give --calibration DIR, a folder of .npz files "
        "that each hold the model's inputs, or in Python calibration=[feeds, ...]");
  }
}

}  // namespace gw
