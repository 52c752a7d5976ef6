// Seeded choices and data, which are the same with every standard library.
#pragma once

#include <initializer_list>
#include <map>
#include <random>
#include <string>
#include <vector>

#include "graph/graph.h"

namespace gw::random {

class Dice {
 public:
  explicit Dice(uint64_t seed) : engine_(seed) {}

  uint64_t bits() { return engine_(); }
  int below(size_t limit) { return static_cast<int>(bits() % limit); }
  int between(int low, int high) { return low + below(high - low + 1); }
  bool one_in(int chances) { return below(chances) == 0; }
  template <typename Item>
  Item among(std::initializer_list<Item> items) {
    return items.begin()[below(items.size())];
  }
  Axes permutation(int rank);

 private:
  std::mt19937_64 engine_;
};

// Floats in [-1, 1) and small integers. With `extremes`, a few elements are instead NaN, infinite,
// 0, halves, or at the limits of an integer type.
Tensor sample_tensor(DType dtype, const Dims& dims, uint64_t seed, bool extremes);

// An input's elements depend on its name, and not on the other inputs. Odd seeds have extremes.
std::map<std::string, Tensor> sample_inputs(const Graph& graph, const Bindings& sizes,
                                            uint64_t seed);

}  // namespace gw::random
