// N-grams of tokens: hashes that index a model's tables of them, and a ban on repeating them.
#include "base/error.h"
#include "import/onnx/operators/transformers/families.h"
#include "ops/elementary.h"
#include "ops/indexing.h"
#include "ops/ragged.h"

namespace gw::onnx {
namespace {

constexpr int64_t longest_ngram = 64;

// Both are [batch, history + tokens]. The segments may be null.
struct Tokens {
  Value ids;
  Value segments;
};

// Where an operator has its optional inputs.
struct Ports {
  size_t past;
  size_t offsets;
  size_t end;
};

int64_t history(OnnxNode& node) {
  const int64_t size = node.integer("max_ngram_size");
  if (size < 2 || size > longest_ngram)
    fail("expected a max_ngram_size from 2 to {}, but got {}", longest_ngram, size);
  return size - 1;
}

Value pad_id(OnnxNode& node) {
  return ops::size_value(node.graph(), node.integer("pad_id"), node.input(0).dtype());
}

// What stands for a token before the start.
Value filler(OnnxNode& node, const Ports& ports) {
  node.ignore("pad_id");
  return node.optional_input(ports.end) ? node.scalar(ports.end) : pad_id(node);
}

// The input `past`, or else `otherwise`, before each sequence.
Value after_history(OnnxNode& node, size_t past, Value otherwise, Value fresh) {
  const Shape shape = {fresh.size(0), history(node)};
  return concat(
      {node.optional_input(past) ? node.shaped(past, shape) : broadcast_to(otherwise, shape),
       fresh},
      1);
}

Value hashes(OnnxNode& node, const Ports& ports, const Tokens& tokens) {
  const int64_t orders = history(node);
  const auto earlier = [&](Value x, int64_t steps) {
    return slice(x, 1, orders - steps, x.size(1) - orders);
  };
  const Value multipliers = node.input_of_rank(1, 1);
  const int64_t heads = node.integer("n_head_per_ngram");
  const Value sizes = node.shaped(2, {Size(orders) * heads});
  const bool stops_at_end = node.flag("reset_on_eos") && node.optional_input(ports.end);
  const Value fill = filler(node, ports);

  Value mix = earlier(tokens.ids, 0) * ops::pick(multipliers, 0, 0);
  Value is_cut = scalar(node.graph(), DType::Bool, 0);
  std::vector<Value> mixes;
  for (int64_t steps = 1; steps <= orders; ++steps) {
    const Value id = earlier(tokens.ids, steps);
    if (stops_at_end) is_cut = ops::either(is_cut, ops::equal(id, fill));
    if (tokens.segments) {
      is_cut = ops::either(is_cut, ops::negation(ops::equal(earlier(tokens.segments, steps),
                                                            earlier(tokens.segments, 0))));
    }
    mix =
        pointwise(Fn::Xor, {mix, ops::select(is_cut, fill, id) * ops::pick(multipliers, 0, steps)});
    mixes.push_back(mix);
  }
  const Value ids = ops::floor_remainder(ops::repeat_each(ops::stack(mixes, 2), 2, heads), sizes);
  return node.optional_input(ports.offsets) ? ids + node.shaped(ports.offsets, sizes.shape()) : ids;
}

std::vector<Value> ngram_hashes(OnnxNode& node) {
  const Ports ports{.past = 3, .offsets = 4, .end = 5};
  const Value fresh = node.input_of_rank(0, 2);
  Tokens tokens{after_history(node, ports.past, filler(node, ports), fresh)};
  // The history counts as part of the first segment.
  if (node.optional_input(6)) {
    tokens.segments =
        ops::extend(node.shaped(6, fresh.shape()), {0, history(node)}, {0, 0}, ops::Border::Edge);
  }
  return {hashes(node, ports, tokens), slice(tokens.ids, 1, fresh.size(1), history(node))};
}

std::vector<Value> ragged_ngram_hashes(OnnxNode& node) {
  Graph& graph = node.graph();
  const Ports ports{.past = 4, .offsets = 5, .end = 6};
  const Value packed = node.input_of_rank(0, 1);
  const ops::Ragged ragged(node.input(3), packed.size(0), node.symbols());
  const Value fresh = ragged.padded(packed);
  Tokens tokens{after_history(node, ports.past, filler(node, ports), fresh)};
  Value last_segments = broadcast_to(scalar(graph, DType::I32, 0), {fresh.size(0), history(node)});
  if (node.optional_input(7)) {
    const Value segments = ragged.padded(node.input_of_rank(7, 1));
    tokens.segments = after_history(node, 8, slice(segments, 1, 0, 1), segments);
    last_segments = ops::rows_from(tokens.segments, ragged.lengths(), history(node));
  }

  const Shape windows = {fresh.size(1), history(node)};
  const Value states = ops::take(
      tokens.ids, 1, ops::positions(graph, windows, 0) + ops::positions(graph, windows, 1) + 1);
  Value counts = ragged.lengths();
  if (node.optional_input(9))
    counts = ops::minimum(counts, cast(node.shaped(9, counts.shape()), DType::I64));
  return {ragged.packed(hashes(node, ports, tokens)),
          ops::rows_from(tokens.ids, ragged.lengths(), history(node)), last_segments,
          ops::first_rows(states, counts, node.integer("state_update_capacity", 0), pad_id(node))};
}

// Gives minus infinity to each token that would repeat an n-gram of the sequence.
Value block_repeats(OnnxNode& node) {
  Graph& graph = node.graph();
  const Value ids = node.input_of_rank(0, 2);
  const Value scores = node.input_of_rank(1, 2);
  const int64_t size = node.integer("ngram_size");
  if (size < 1) fail("expected an ngram_size of at least 1, but got {}", size);
  const Size count = max(ids.size(1) - size + 1, 0);
  const Value start = ops::positions(graph, {count, 1}, 0);
  const Value step = graph.add(Iota{size - 1});
  const Value is_alike = ops::equal(
      ops::take(ids, 1, start + step),
      ops::take(ids, 1, broadcast_to(step + ops::size_value(graph, count), {count, size - 1})));
  const Value is_repeat = ops::squeeze(reduce(Reduction::Min, is_alike, {2}), {2});
  const Value last = ops::take(ids, 1, graph.add(Iota{count}) + ops::size_value(graph, size - 1));
  const Value limits =
      ops::select(is_repeat, constant(graph, identity(Reduction::Max, scores.dtype())),
                  constant(graph, identity(Reduction::Min, scores.dtype())));
  return ops::scatter(scores, 0, {ops::positions(graph, last.shape(), 0), last}, limits,
                      Reduction::Min);
}

}  // namespace

Operators ngram_operators() {
  return {
      {"com.microsoft.NGramHashMapping", ngram_hashes},
      {"com.microsoft.NGramRepeatBlock", block_repeats},
      {"com.microsoft.VarlenNGramHashMapping", ragged_ngram_hashes},
  };
}

}  // namespace gw::onnx
