#include "tests/random/sample.h"

#include <cmath>
#include <limits>

namespace gw::random {

Axes Dice::permutation(int rank) {
  Axes perm;
  for (int axis = 0; axis < rank; ++axis) perm.insert(perm.begin() + below(axis + 1), axis);
  return perm;
}

Tensor sample_tensor(DType dtype, const Dims& dims, uint64_t seed, bool extremes) {
  constexpr double infinity = std::numeric_limits<double>::infinity();
  Tensor tensor(dtype, dims);
  Dice dice(seed);
  for (int64_t i = 0; i < tensor.count(); ++i) {
    if (is_float(dtype)) {
      tensor.set_double(i, std::ldexp(static_cast<double>(dice.bits() >> 11), -52) - 1);
    } else if (dtype == DType::Bool) {
      tensor.set_integer(i, dice.below(2));
    } else {
      tensor.set_integer(i, dice.between(is_signed_integer(dtype) ? -9 : 0, 9));
    }
  }
  for (int left = extremes && tensor.count() > 0 ? dice.below(5) : 0; left > 0; --left) {
    const double extreme = dice.among<double>({NAN, infinity, -infinity, 0, -1, 0.5, 2.5, 300});
    tensor.set_double(dice.below(tensor.count()), extreme);
  }
  return tensor;
}

std::map<std::string, Tensor> sample_inputs(const Graph& graph, const Bindings& sizes,
                                            uint64_t seed) {
  std::map<std::string, Tensor> inputs;
  for (const Value input : graph.inputs()) {
    const std::string& name = input.as<Input>()->name;
    uint64_t own_seed = seed;
    for (const char letter : name) own_seed = own_seed * 131 + letter;
    inputs[name] =
        sample_tensor(input.dtype(), evaluate(input.shape(), sizes), own_seed, seed % 2 == 1);
  }
  return inputs;
}

}  // namespace gw::random
