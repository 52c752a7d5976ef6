// The rewrite rules, a source file for each family.
#pragma once

#include <vector>

#include "passes/rewrite.h"

namespace gw::passes {

// Merges and removes reshapes, transposes and broadcasts, and moves work inside broadcasts.
std::vector<Rule> view_rules();
// Simplifies slices, concats, gathers, pads and reductions.
std::vector<Rule> indexing_rules();
// Computes what depends on constants alone, where the result isn't much larger.
std::vector<Rule> folding_rules();
// Identities of scalar functions that hold for NaN and infinity too.
std::vector<Rule> algebra_rules();
// Merges per-channel scales and shifts, and moves scales into weights.
std::vector<Rule> affine_rules();
// Sinks the transposes that follow convolutions and windows, until they cancel, and pools early.
std::vector<Rule> layout_rules();
// Swaps a matmul's operands, or makes it a reduction, where it would leave a tile idle.
std::vector<Rule> product_form_rules();

// Lets a batch of matrices that share their right operand be the rows of one product.
std::optional<Value> fold_batch_into_rows(Value value);
// Gives both operands of a product the depth that one of them has as a constant.
std::optional<Value> fix_depth(Value value);
// Runs a product of dequantised bytes as integers.
std::optional<Value> multiply_as_integers(Value value);
std::optional<Value> requantise_without_division(Value value);
// Turns a transpose that moves only axes of size 1 into a reshape.
std::optional<Value> transpose_to_reshape(Value value);
// Makes a concat of very many operands a concat of concats, each of which one kernel can hold.
std::optional<Value> split_wide_concat(Value value);
// Builds a concat on an earlier one that holds its first operands.
std::optional<Value> nest_concat(Value value, const Context& context);

}  // namespace gw::passes
