// The fused operators of transformers, nearly all of ONNX Runtime's com.microsoft domain.
#pragma once

#include "import/onnx/operators.h"

namespace gw::onnx {

Operators attention_lstm_operators();
Operators causal_conv_operators();
Operators expert_operators();
Operators fused_norm_operators();
Operators gate_operators();
Operators group_query_operators();
Operators linear_attention_operators();
Operators multi_head_operators();
Operators ngram_operators();
Operators rotary_operators();

}  // namespace gw::onnx
