// The table of TensorFlow operators. Each file in operators/ holds one family's part of it.
#pragma once

#include <functional>
#include <map>
#include <string_view>
#include <utility>
#include <vector>

#include "import/tensorflow/node.h"

namespace gw::tensorflow {

// An operator's outputs, in order. It may leave off those that only training uses.
struct Results {
  Results(Value value) : values{value} {}
  Results(std::vector<Value> values) : values(std::move(values)) {}
  std::vector<Value> values;
};

using Operator = std::function<Results(TfNode&)>;
using Operators = std::map<std::string_view, Operator>;

// Null if the operator isn't supported.
const Operator* find_operator(std::string_view type);

Operators creation_operators();
Operators indexing_operators();
Operators linear_operators();
Operators plumbing_operators();
Operators pointwise_operators();
Operators resizing_operators();
Operators shape_operators();
Operators statistics_operators();

}  // namespace gw::tensorflow
