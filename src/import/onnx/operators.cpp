#include "import/onnx/operators.h"

#include "base/error.h"
#include "import/onnx/old_opsets.h"
#include "import/onnx/operators/transformers/families.h"

namespace gw::onnx {
namespace {

Operators merged_families() {
  Operators table;
  for (const auto family :
       {activation_operators, arithmetic_operators, attention_operators, batch_norm_operators,
        blocked_channel_operators, branch_operators, control_operators, creation_operators,
        indexing_operators, linear_operators, normalisation_operators, packed_operators,
        quantised_operators, random_operators, recurrent_operators, reduction_operators,
        resampling_operators, retired_operators, selection_operators, sequence_operators,
        shape_operators, signal_operators, window_operators,
        // Those of transformers.
        attention_lstm_operators, causal_conv_operators, expert_operators, fused_norm_operators,
        gate_operators, group_query_operators, linear_attention_operators, multi_head_operators,
        ngram_operators, rotary_operators}) {
    Operators members = family();
    table.merge(members);
    ensure(members.empty(), "an operator is in two families");
  }
  add_old_forms(table);
  return table;
}

}  // namespace

const Operators& all_operators() {
  static const Operators table = merged_families();
  return table;
}

const Operator* find_operator(std::string_view type) {
  const Operators& table = all_operators();
  const auto found = table.find(type);
  return found == table.end() ? nullptr : &found->second;
}

Operator unary(Value (*function)(Value)) {
  return [function](OnnxNode& node) { return function(node.input(0)); };
}

}  // namespace gw::onnx
