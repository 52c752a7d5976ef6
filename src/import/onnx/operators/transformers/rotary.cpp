// Rotary position embeddings.
#include "base/error.h"
#include "import/onnx/operators/transformers/families.h"
#include "import/onnx/operators/transformers/heads.h"
#include "ops/attention.h"
#include "ops/elementary.h"
#include "ops/indexing.h"

namespace gw::onnx {
namespace {

Size rotated_pairs(OnnxNode& node, Value x) {
  const int64_t width = node.integer("rotary_embedding_dim", 0);
  return floor_div(width > 0 ? Size(width) : x.size(3), 2);
}

Value like_input(OnnxNode& node, Value result) {
  return node.input(0).rank() == 3 ? ops::merge_heads(result) : result;
}

// Without positions, the tables are [batch, sequence, pairs].
Value rotary_embedding(OnnxNode& node) {
  const Value x = by_heads(node, node.input(0), "num_heads");
  const Value positions = node.optional_input(3);
  const auto table = [&](size_t position) {
    const Value whole = node.input_of_rank(position, positions ? 2 : 3);
    const Value used = slice(whole, whole.rank() - 1, 0, rotated_pairs(node, x));
    return positions ? used : ops::unsqueeze(used, {1});
  };
  const bool interleaved = node.flag("interleaved");
  return like_input(node, positions ? rotated(x, table(1), table(2), positions, interleaved)
                                    : ops::rotate_pairs(x, table(1), table(2), interleaved));
}

// Without num_heads, a head is as wide as the tables say.
Value microsoft_heads(OnnxNode& node) {
  node.ignore("is_packed_batching");  // It only lets a sequence be longer than the tables.
  const int64_t heads = node.integer("num_heads", 0);
  if (node.input(0).rank() == 4) return node.input(0);
  const Value x = node.input_of_rank(0, 3);
  return ops::split_heads(
      x, heads > 0 ? Size(heads) : floor_div(x.size(2), node.input_of_rank(2, 2).size(1) * 2));
}

// ONNX Runtime reads a wider table as if its rows had just the width that is needed.
Value microsoft_table(OnnxNode& node, size_t position, Value x) {
  const Value table = node.input_of_rank(position, 2);
  const Shape shape = {table.size(0), rotated_pairs(node, x)};
  if (table.shape() == shape) return table;
  return reshape(slice(ops::merge_axes(table, 0, 2), 0, 0, product(shape)), shape);
}

Value microsoft_rotary_embedding(OnnxNode& node) {
  node.ignore("scale");  // So does ONNX Runtime.
  const Value x = microsoft_heads(node);
  Value positions = node.input(1);
  // A single position is that of the first token.
  if (positions.rank() < 2)
    positions = node.scalar(1) + ops::positions(node.graph(), {1, x.size(2)}, 1);
  return like_input(node, rotated(x, microsoft_table(node, 2, x), microsoft_table(node, 3, x),
                                  positions, node.flag("interleaved")));
}

// Which of a token's positions in time, height and width turns each pair.
Value axis_of_each_pair(OnnxNode& node, const Size& pairs) {
  Graph& graph = node.graph();
  const Shape sections = to_shape(node.integers("mrope_section"));
  if (sections.size() != 3) fail("expected 3 in mrope_section, but got {}", to_string(sections));
  graph.require({Requirement::Kind::Equal, sections[0] + sections[1] + sections[2], pairs});
  const Value pair = graph.add(Iota{pairs});
  const auto reaches = [&](const Size& first) {
    return cast(ops::less_equal(ops::size_value(graph, first), pair), DType::I64);
  };
  const int64_t layout = node.integer("mrope_layout", 0);
  if (layout == 0) return reaches(sections[0]) + reaches(sections[0] + sections[1]);
  if (layout != 1) fail("expected an mrope_layout of 0 or 1, but got {}", layout);
  const Value turn = ops::remainder(pair, scalar_like(pair, 3));
  return turn *
         (1 - ops::select(ops::equal(turn, 1), reaches(sections[1] * 3), reaches(sections[2] * 3)));
}

Value multimodal_rotary_embedding(OnnxNode& node) {
  const Value x = microsoft_heads(node);
  const Size pairs = rotated_pairs(node, x);
  const Value positions = ops::take(transpose(node.shaped(1, {3, x.size(0), x.size(2)}), {1, 2, 0}),
                                    2, axis_of_each_pair(node, pairs));
  const auto rows = [&](size_t table) {
    const Value entries =
        ops::gather(microsoft_table(node, table, x), 0, {positions, node.graph().add(Iota{pairs})});
    return ops::unsqueeze(entries, {1}) * node.real("scale", 1);
  };
  return like_input(node, ops::rotate_pairs(x, rows(2), rows(3), node.flag("interleaved")));
}

}  // namespace

Operators rotary_operators() {
  return {
      {"RotaryEmbedding", rotary_embedding},
      {"com.microsoft.MRotaryEmbedding", multimodal_rotary_embedding},
      {"com.microsoft.RotaryEmbedding", microsoft_rotary_embedding},
  };
}

}  // namespace gw::onnx
