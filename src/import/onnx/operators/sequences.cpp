// Sequences and optionals. A sequence is a list of values as long as its length and the positions
// in it are constants, and a pool after that.
#include <algorithm>

#include "base/error.h"
#include "import/common/views.h"
#include "import/onnx/operators.h"
#include "ops/elementary.h"
#include "ops/indexing.h"

namespace gw::onnx {
namespace {

// A longer sequence is a pool, so that the graph stays small.
constexpr int64_t most_listed = 1024;

bool is_fixed_place(OnnxNode& node, const Sequence& sequence, size_t input) {
  const Value position = node.optional_scalar(input);
  return sequence.is_list() && (!position || node.known().tensor(position));
}

// From the front, and by default the last. `extra` is 1 where the position after the last element
// is allowed.
Size position_in(OnnxNode& node, size_t input, const Size& length, int extra) {
  Size position = length - 1 + extra;
  if (const Value given = node.optional_scalar(input)) {
    const Value stated = cast(given, DType::I64);
    position = node.symbols().read(
        ops::select(ops::less(stated, 0), stated + ops::size_value(node.graph(), length), stated));
  }
  if (provably_at_most(position, -1) || provably_at_most(length + extra, position)) {
    fail("position {} is out of range for a sequence of {}",
         to_string(provably_at_most(position, -1) ? position - length : position),
         to_string(length));
  }
  node.graph().require({Requirement::Kind::AtMost, 0, position});
  node.graph().require({Requirement::Kind::AtMost, position + 1, length + extra});
  return position;
}

Value rows_between(const Pool& pool, const Size& first, const Size& end) {
  return slice(pool.table, 0, first, end - first);
}

Datum construct(OnnxNode& node) { return Datum(node.all_inputs()); }

Datum empty(OnnxNode& node) {
  node.ignore("dtype");
  return Datum(std::vector<Value>());
}

Value length(OnnxNode& node) { return ops::size_value(node.graph(), node.sequence(0).length()); }

Value element(OnnxNode& node) {
  const Sequence sequence = node.sequence(0);
  const Value position = node.scalar(1);
  const std::vector<Value>& listed = sequence.listed;
  if (is_fixed_place(node, sequence, 1))
    return listed[position_in(node, 1, listed.size(), 0).constant()];
  const auto is_alike = [&](Value value) { return value.type() == listed[0].type(); };
  if (sequence.is_list() && !listed.empty() && std::ranges::all_of(listed, is_alike))
    return ops::take(ops::stack(listed, 0), 0, position);
  return element_at(pooled(sequence), position, node.symbols());
}

Datum insert(OnnxNode& node) {
  Sequence sequence = node.sequence(0);
  std::vector<Value>& listed = sequence.listed;
  listed.push_back(node.input(1));
  if (!node.optional_input(2)) return Datum(sequence);
  const Size last = sequence.length() - 1;
  const Size position = position_in(node, 2, last, 1);
  if (is_fixed_place(node, sequence, 2)) {
    std::rotate(listed.begin() + position.constant(), listed.end() - 1, listed.end());
    return Datum(sequence);
  }
  Pool pool = pooled(sequence);
  pool.table = concat({rows_between(pool, 0, position), rows_between(pool, last, last + 1),
                       rows_between(pool, position, last)},
                      0);
  return Datum(Sequence{pool});
}

Datum erase(OnnxNode& node) {
  Sequence sequence = node.sequence(0);
  const Size position = position_in(node, 1, sequence.length(), 0);
  if (is_fixed_place(node, sequence, 1)) {
    sequence.listed.erase(sequence.listed.begin() + position.constant());
    return Datum(sequence);
  }
  Pool pool = pooled(sequence);
  pool.table =
      concat({rows_between(pool, 0, position), rows_between(pool, position + 1, pool.length())}, 0);
  return Datum(Sequence{pool});
}

Value join(OnnxNode& node) {
  const Sequence sequence = node.sequence(0);
  const bool is_new_axis = node.flag("new_axis");
  const auto axis = [&](int rank) { return node.axis(is_new_axis ? rank + 1 : rank); };
  if (const std::vector<Value>& values = sequence.listed; sequence.is_list() && !values.empty()) {
    const int along = axis(values[0].rank());
    return is_new_axis ? ops::stack(values, along) : concat(values, along);
  }
  const Pool pool = pooled(sequence);
  return concat_elements(pool, axis(pool.form.rank()), is_new_axis, node.symbols());
}

Datum split_into_list(Value x, int axis, const Shape& lengths, bool keeps_axis) {
  std::vector<Value> parts = split_into(x, axis, lengths);
  for (Value& part : parts) part = keeps_axis ? part : ops::squeeze(part, {axis});
  return Datum(parts);
}

Datum split_as_stated(OnnxNode& node, Value x, int axis) {
  const Value stated = cast(node.input_of_rank(1, 1), DType::I64);
  if (stated.size(0).is_constant() && stated.size(0).constant() <= most_listed)
    return split_into_list(x, axis, node.sizes(1), true);
  // A negative length makes the sums of the lengths and of their magnitudes differ.
  for (const Value lengths : {stated, ops::abs(stated)}) {
    const Size total = node.symbols().read(reduce(Reduction::Sum, lengths, {0}));
    node.graph().require({Requirement::Kind::Equal, total, x.size(axis)});
  }
  const std::optional<Tensor> repeated = splat_of(node.input(1));
  const auto each = repeated ? std::optional<Size>(repeated->integer_at(0)) : std::nullopt;
  return Datum(Sequence{split_into_pool(x, axis, stated, each, true)});
}

Datum split(OnnxNode& node) {
  Graph& graph = node.graph();
  const Value x = node.input(0);
  const int axis = node.axis(x.rank(), 0);
  const Value stated = node.optional_input(1);
  const bool asks_for_axis = node.flag("keepdims", true);
  if (stated && stated.rank() > 0) return split_as_stated(node, x, axis);

  const Size& extent = x.size(axis);
  const Size each = stated ? node.size(1) : 1;
  // PyTorch's unbind states a length of 1, with which ONNX Runtime still drops the axis.
  const bool keeps_axis = asks_for_axis || each != 1;
  if (provably_at_most(each, 0)) fail("can't split into parts of {}", to_string(each));
  graph.require({Requirement::Kind::AtMost, 1, each});
  const Size count = ceil_div(extent, each);
  if (count.is_constant() && count.constant() <= most_listed) {
    Shape lengths(count.constant(), each);
    if (!lengths.empty()) lengths.back() = extent - each * (count - 1);
    return split_into_list(x, axis, lengths, keeps_axis);
  }
  const Value step = ops::size_value(graph, each);
  const Value left = ops::size_value(graph, extent) - graph.add(Iota{count}) * step;
  const auto common = exact_div(extent, each) ? std::optional(each) : std::nullopt;
  return Datum(Sequence{split_into_pool(x, axis, ops::minimum(left, step), common, keeps_axis)});
}

// Appends what the body makes of one set of elements to the outputs.
void map_once(OnnxNode& node, const Data& arguments, ops::Body* body, Value trip, Data& outputs) {
  const Data results = node.subgraph("body", arguments, body, trip);
  if (results.size() != outputs.size())
    fail("expected {} results from the body, but got {}", outputs.size(), results.size());
  for (size_t i = 0; i < results.size(); ++i)
    outputs[i].sequence.value().listed.push_back(tensor_of(results[i], "a result"));
}

Data map(OnnxNode& node) {
  const Size count = node.sequence(0).length();
  Data inputs = node.data_from(0);
  node.ignore("body");
  bool has_only_lists = true;
  for (const Datum& input : inputs) {
    if (!input.sequence) continue;
    const Size length = input.sequence->length();
    if ((length - count).is_constant() && length != count) {
      fail("expected sequences of one length, but got {} and {}", to_string(count),
           to_string(length));
    }
    node.graph().require({Requirement::Kind::Equal, length, count});
    has_only_lists = has_only_lists && input.sequence->is_list();
  }
  Data outputs(node.output_count(), Datum(Sequence()));
  for (int64_t i = 0; has_only_lists && i < count.constant(); ++i) {
    Data arguments;
    for (const Datum& input : inputs)
      arguments.push_back(input.sequence ? Datum(input.sequence->listed[i]) : input);
    map_once(node, arguments, nullptr, ops::size_value(node.graph(), i), outputs);
  }
  if (has_only_lists) return outputs;

  for (Datum& input : inputs) {
    if (input.sequence) input = Datum(Sequence{pooled(*input.sequence)});
  }
  ops::Symbols in_body = node.symbols().for_another_graph();
  const auto step = [&](ops::Body& body, Value trip, Data mapped) {
    Data arguments;
    for (const Datum& input : inputs) {
      const Datum inner = captured(input, body);
      arguments.push_back(inner.sequence ? element_at(pooled(*inner.sequence), trip, in_body)
                                         : inner);
    }
    map_once(node, arguments, &body, trip, mapped);
    return DataTrip{mapped};
  };
  return loop_over_data(ops::counted(node.graph(), count), outputs, step, node.symbols());
}

Datum same(OnnxNode& node) { return node.datum(0); }

Datum optional(OnnxNode& node) {
  node.ignore("type");
  return node.datum(0);
}

Value has_element(OnnxNode& node) {
  return scalar(node.graph(), DType::Bool, node.datum(0) ? 1 : 0);
}

Datum get_element(OnnxNode& node) {
  if (!node.datum(0)) fail("the optional is empty");
  return node.datum(0);
}

}  // namespace

Operators sequence_operators() {
  return {
      {"ConcatFromSequence", join},
      {"Identity", same},
      {"Optional", optional},
      {"OptionalGetElement", get_element},
      {"OptionalHasElement", has_element},
      {"SequenceAt", element},
      {"SequenceConstruct", construct},
      {"SequenceEmpty", empty},
      {"SequenceErase", erase},
      {"SequenceInsert", insert},
      {"SequenceLength", length},
      {"SequenceMap", map},
      {"SplitToSequence", split},
  };
}

}  // namespace gw::onnx
