// The table of ONNX operators. Each file in operators/ holds one family's part of it.
#pragma once

#include <functional>
#include <map>
#include <string_view>
#include <utility>
#include <vector>

#include "import/onnx/node.h"

namespace gw::onnx {

// An operator's outputs, in order. It may leave off optional ones that it doesn't support.
struct Results {
  Results(Value value) : data{value} {}
  Results(Datum datum) : data{std::move(datum)} {}
  Results(const std::vector<Value>& values) : data(values.begin(), values.end()) {}
  Results(Data data) : data(std::move(data)) {}
  Data data;
};

using Operator = std::function<Results(OnnxNode&)>;
using Operators = std::map<std::string_view, Operator>;

const Operators& all_operators();
// Null if the operator isn't supported.
const Operator* find_operator(std::string_view type);

Operators activation_operators();
Operators arithmetic_operators();
Operators attention_operators();
Operators branch_operators();
Operators batch_norm_operators();
Operators blocked_channel_operators();
Operators control_operators();
Operators creation_operators();
Operators indexing_operators();
Operators linear_operators();
Operators normalisation_operators();
Operators packed_operators();
Operators quantised_operators();
Operators random_operators();
Operators recurrent_operators();
Operators reduction_operators();
Operators resampling_operators();
Operators retired_operators();
Operators selection_operators();
Operators sequence_operators();
Operators shape_operators();
Operators signal_operators();
Operators window_operators();

// An operator that applies a function to its one input.
Operator unary(Value (*function)(Value));

}  // namespace gw::onnx
