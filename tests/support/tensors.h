// Made-up inputs for a graph, and comparison of tensors by the rule of `graphweld verify`.
#pragma once

#include <gtest/gtest.h>

#include <algorithm>
#include <cmath>
#include <map>
#include <random>
#include <string>
#include <vector>

#include "graph/graph.h"

namespace gw {

// Floats in [-1, 1), integers in [0, integer_limit), and bools of either value.
inline Tensor random_tensor(DType dtype, const Dims& dims, uint64_t seed,
                            int64_t integer_limit = 4) {
  Tensor tensor(dtype, dims);
  std::mt19937_64 random(seed);
  for (int64_t i = 0; i < tensor.count(); ++i) {
    const auto bits = static_cast<int64_t>(random() >> 11);
    if (is_float(dtype)) {
      tensor.set_double(i, std::ldexp(static_cast<double>(bits), -52) - 1);
    } else {
      tensor.set_integer(i, bits % (dtype == DType::Bool ? 2 : integer_limit));
    }
  }
  return tensor;
}

// A random_tensor for each input, with `bindings` for the symbolic sizes.
inline std::map<std::string, Tensor> random_inputs(const Graph& graph,
                                                   const Bindings& bindings = {},
                                                   uint64_t seed = 0) {
  std::map<std::string, Tensor> inputs;
  std::mt19937_64 seeds(seed);
  for (const Value input : graph.inputs()) {
    inputs[input.as<Input>()->name] =
        random_tensor(input.dtype(), evaluate(input.shape(), bindings), seeds());
  }
  return inputs;
}

inline std::vector<double> doubles_of(const Tensor& tensor) {
  std::vector<double> values(tensor.count());
  for (int64_t i = 0; i < tensor.count(); ++i) values[i] = tensor.double_at(i);
  return values;
}

inline std::vector<int64_t> integers_of(const Tensor& tensor) {
  std::vector<int64_t> values(tensor.count());
  for (int64_t i = 0; i < tensor.count(); ++i) values[i] = tensor.integer_at(i);
  return values;
}

// The median of the finite magnitudes other than 0.
inline double typical_magnitude(const Tensor& tensor) {
  std::vector<double> magnitudes;
  for (const double value : doubles_of(tensor)) {
    if (std::isfinite(value) && value != 0) magnitudes.push_back(std::abs(value));
  }
  if (magnitudes.empty()) return 0;
  const auto middle = magnitudes.begin() + std::ssize(magnitudes) / 2;
  std::nth_element(magnitudes.begin(), middle, magnitudes.end());
  return *middle;
}

// The same type and dims, equal integers, NaNs and infinities in the same places, and elsewhere
// |got - want| <= tolerance * (|want| + typical).
inline testing::AssertionResult is_close(const Tensor& got, const Tensor& want, double tolerance) {
  const Type got_type{got.dtype(), to_shape(got.dims())};
  const Type want_type{want.dtype(), to_shape(want.dims())};
  if (got_type != want_type) {
    return testing::AssertionFailure()
           << "got " << to_string(got_type) << ", want " << to_string(want_type);
  }
  const double typical = typical_magnitude(want);
  const auto agree_at = [&](int64_t i) {
    if (!is_float(want.dtype())) return got.integer_at(i) == want.integer_at(i);
    const double actual = got.double_at(i);
    const double expected = want.double_at(i);
    if (std::isnan(expected)) return std::isnan(actual);
    if (std::isinf(expected)) return actual == expected;
    return std::abs(actual - expected) <= tolerance * (std::abs(expected) + typical);
  };
  for (int64_t i = 0; i < want.count(); ++i) {
    if (agree_at(i)) continue;
    return testing::AssertionFailure()
           << "element " << i << " of " << to_string(want_type) << " is " << got.double_at(i)
           << ", not " << want.double_at(i);
  }
  return testing::AssertionSuccess();
}

inline void expect_close(const Tensor& got, const Tensor& want, double tolerance) {
  EXPECT_TRUE(is_close(got, want, tolerance));
}

inline void expect_close(const std::vector<Tensor>& got, const std::vector<Tensor>& want,
                         double tolerance) {
  ASSERT_EQ(got.size(), want.size());
  for (size_t i = 0; i < want.size(); ++i) {
    EXPECT_TRUE(is_close(got[i], want[i], tolerance)) << "output " << i;
  }
}

}  // namespace gw
