// An LSTM that attends to a memory after each step, by additive scores, and reads the result with
// its next input.
#include "base/error.h"
#include "import/onnx/operators/transformers/families.h"
#include "ops/activations.h"
#include "ops/control.h"
#include "ops/elementary.h"
#include "ops/indexing.h"
#include "ops/statistics.h"

namespace gw::onnx {
namespace {

// One direction of the layer, inside the loop over time.
struct Step {
  OnnxNode& node;
  ops::Body& body;
  int direction;

  // This direction's part of an input.
  Value own(size_t position, int rank) const {
    return body.capture(ops::pick(node.input_of_rank(position, rank), 0, direction));
  }

  // The next output and cell. The gates are stacked as input, output, forget and cell.
  std::pair<Value, Value> cell(Value x, Value output, Value memory) const {
    const Size& hidden = output.size(1);
    Value sums =
        matmul(x, transpose(own(1, 3), {1, 0})) + matmul(output, transpose(own(2, 3), {1, 0}));
    if (node.optional_input(3))
      sums = sums + reduce(Reduction::Sum, reshape(own(3, 2), {2, hidden * 4}), {0});
    const auto gate = [&](int index, Value peeped) {
      Value sum = slice(sums, 1, hidden * index, hidden);
      if (peeped && node.optional_input(7))
        sum = sum + slice(own(7, 2), 0, hidden * index, hidden) * peeped;
      return node.has("clip") ? ops::clamp(sum, -node.real("clip"), node.real("clip")) : sum;
    };
    const Value input = ops::sigmoid(gate(0, memory));
    const Value forget = node.flag("input_forget") ? 1 - input : ops::sigmoid(gate(2, memory));
    const Value next = forget * memory + input * ops::tanh(gate(3, {}));
    return {ops::sigmoid(gate(1, next)) * ops::tanh(next), next};
  }

  // `keys` is the projected memory, [batch, steps, depth].
  Value attention(Value output, Value keys) const {
    const Value query = ops::unsqueeze(matmul(output, own(8, 3)), {1});
    Value scores = reduce(Reduction::Sum, ops::tanh(body.capture(keys) + query) * own(10, 2), {2});
    if (node.optional_input(12)) {
      const Value lengths = cast(body.capture(node.input_of_rank(12, 1)), DType::I64);
      const Value is_seen = ops::less(ops::positions(body.graph(), scores.shape(), 1),
                                      ops::along_axis(lengths, 0, 3));
      scores = ops::select(is_seen, scores,
                           constant(body.graph(), identity(Reduction::Max, scores.dtype())));
    }
    const Value context = ops::squeeze(
        reduce(Reduction::Sum, ops::softmax(scores, {1}) * body.capture(node.input(11)), {1}), {1});
    return node.optional_input(13) ? matmul(concat({output, context}, 1), own(13, 3)) : context;
  }
};

// The outputs over time, the last output, and the last cell.
std::vector<Value> run(OnnxNode& node, int direction, bool backwards) {
  Graph& graph = node.graph();
  const Value x = node.input_of_rank(0, 3);
  const Value memory = node.input_of_rank(11, 3);
  const Value keys = matmul(memory, ops::pick(node.input_of_rank(9, 3), 0, direction));
  const Value lengths = node.optional_input(4)
                            ? cast(node.shaped(4, {x.size(1)}), DType::I64)
                            : broadcast_to(ops::size_value(graph, x.size(0)), {x.size(1)});
  // Each item starts at once, so a backward one is reversed within its own length.
  const Value time = ops::positions(graph, {x.size(0), 1}, 0);
  const auto in_order = [&](Value sequence) {
    if (!backwards) return sequence;
    return ops::gather(sequence, 0,
                       {ops::select(ops::less(time, lengths), lengths - 1 - time, time),
                        graph.add(Iota{x.size(1)})});
  };
  const auto zeros = [&](const Size& width) {
    return broadcast_to(scalar_like(x, 0), {x.size(1), width});
  };
  const Size hidden = node.input_of_rank(2, 3).size(2);
  std::vector<Value> state;
  for (const size_t position : {5, 6}) {
    state.push_back(node.optional_input(position)
                        ? broadcast_to(ops::pick(node.input_of_rank(position, 3), 0, direction),
                                       {x.size(1), hidden})
                        : zeros(hidden));
  }
  state.push_back(zeros((node.optional_input(13) ? node.input_of_rank(13, 3) : memory).size(2)));

  const Value inputs = in_order(x);
  const auto trip = [&](ops::Body& body, Value now, const std::vector<Value>& last) {
    const Step step{node, body, direction};
    const auto [output, cell] =
        step.cell(concat({ops::take(body.capture(inputs), 0, now), last[2]}, 1), last[0], last[1]);
    const Value is_active = ops::less(now, ops::along_axis(body.capture(lengths), 0, 2));
    return ops::Trip{{ops::select(is_active, output, last[0]),
                      ops::select(is_active, cell, last[1]), step.attention(output, keys),
                      ops::select(is_active, output, scalar_like(output, 0))}};
  };
  state = ops::loop(ops::counted(graph, x.size(0)), state, trip, node.symbols());
  return {in_order(state[3]), state[0], state[1]};
}

std::vector<Value> attention_lstm(OnnxNode& node) {
  node.ignore("hidden_size");
  const std::vector<std::string> names = node.texts("activations", {});
  for (size_t i = 0; i < names.size(); ++i) {
    const std::string usual = i % 3 == 0 ? "Sigmoid" : "Tanh";
    if (names[i] != usual)
      fail_unsupported("the activation '{}' isn't supported; expected '{}'", names[i], usual);
  }
  const std::string order = node.choice("direction", {"forward", "reverse", "bidirectional"});
  std::vector<std::vector<Value>> parts(3);
  for (int direction = 0; direction < (order == "bidirectional" ? 2 : 1); ++direction) {
    const std::vector<Value> results = run(node, direction, direction == 1 || order == "reverse");
    for (size_t i = 0; i < parts.size(); ++i) parts[i].push_back(results[i]);
  }
  return {ops::stack(parts[0], 1), ops::stack(parts[1], 0), ops::stack(parts[2], 0)};
}

}  // namespace

Operators attention_lstm_operators() { return {{"com.microsoft.AttnLSTM", attention_lstm}}; }

}  // namespace gw::onnx
