// Which of a graph's nodes run, and in what order.
#pragma once

#include <cstddef>
#include <optional>
#include <vector>

#include "import/tensorflow/model.h"

namespace gw::tensorflow {

class Schedule {
 public:
  // Throws Error for a cycle.
  explicit Schedule(const Model& model);

  // False in a branch that a Switch on a constant turns off, such as the training half of a layer.
  bool is_live(TensorId tensor) const;
  // The nodes that compute something that no other node uses, in the file's order.
  std::vector<size_t> unused_nodes() const;
  // The roots and the nodes whose tensors they need, each after those that it needs. Control
  // inputs add nothing, since no operator that we have has a side effect.
  std::vector<size_t> needed_by(const std::vector<size_t>& roots) const;

 private:
  void settle(size_t position);

  struct Facts {
    bool is_live = true;
    // The value of a bool scalar that is a constant, or is passed on from one.
    std::optional<bool> truth;
  };
  const Model& model_;
  std::vector<size_t> order_;
  std::vector<Facts> facts_;
};

}  // namespace gw::tensorflow
