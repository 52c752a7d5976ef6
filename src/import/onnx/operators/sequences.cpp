// Sequences and optionals, which exist only while importing.
#include "base/error.h"
#include "import/common/views.h"
#include "import/onnx/operators.h"
#include "ops/elementary.h"
#include "ops/indexing.h"

namespace gw::onnx {
namespace {

constexpr int64_t most_parts = 65536;

// `extra` is 1 where the position after the last element is allowed.
int64_t position_in(OnnxNode& node, size_t input, const std::vector<Value>& values, int extra) {
  const int64_t length = std::ssize(values);
  const int64_t stated = node.optional_input(input) ? node.whole_number(input) : length - 1 + extra;
  if (stated < -length || stated >= length + extra) {
    fail("position {} is out of range for a sequence of {}", stated, length);
  }
  return stated < 0 ? stated + length : stated;
}

Datum construct(OnnxNode& node) { return Datum(node.all_inputs()); }

Datum empty(OnnxNode& node) {
  node.ignore("dtype");
  return Datum(std::vector<Value>());
}

Value length(OnnxNode& node) { return ops::size_value(node.graph(), node.sequence(0).size()); }

Value element(OnnxNode& node) {
  const std::vector<Value> values = node.sequence(0);
  const Value position = node.scalar(1);
  if (node.known().tensor(position)) return values[position_in(node, 1, values, 0)];
  return ops::take(ops::stack(values, 0), 0, position);
}

Datum insert(OnnxNode& node) {
  std::vector<Value> values = node.sequence(0);
  values.insert(values.begin() + position_in(node, 2, values, 1), node.input(1));
  return Datum(values);
}

Datum erase(OnnxNode& node) {
  std::vector<Value> values = node.sequence(0);
  values.erase(values.begin() + position_in(node, 1, values, 0));
  return Datum(values);
}

Value join(OnnxNode& node) {
  const std::vector<Value> values = node.sequence(0);
  if (values.empty()) fail("the sequence is empty");
  if (node.flag("new_axis")) return ops::stack(values, node.axis(values[0].rank() + 1));
  return concat(values, node.axis(values[0].rank()));
}

Shape lengths_of(const Size& extent, const Size& each) {
  if (provably_at_most(each, 0)) fail("can't split into parts of {}", to_string(each));
  const Size count = ceil_div(extent, each);
  if (!count.is_constant() || count.constant() > most_parts) {
    fail("a sequence needs a fixed length of at most {}, but it is {}", most_parts,
         to_string(count));
  }
  Shape lengths(count.constant(), each);
  if (!lengths.empty()) lengths.back() = extent - each * (count - 1);
  return lengths;
}

Datum split(OnnxNode& node) {
  const Value x = node.input(0);
  const int axis = node.axis(x.rank(), 0);
  const Value stated = node.optional_input(1);
  const bool keeps_axis = node.flag("keepdims", true) || stated;
  const Shape lengths = stated && stated.rank() > 0
                            ? node.sizes(1)
                            : lengths_of(x.size(axis), stated ? node.size(1) : 1);
  std::vector<Value> parts = split_into(x, axis, lengths);
  for (Value& part : parts) part = keeps_axis ? part : ops::squeeze(part, {axis});
  return Datum(parts);
}

Data map(OnnxNode& node) {
  const size_t count = node.sequence(0).size();
  const Data inputs = node.data_from(0);
  node.ignore("body");
  std::vector<std::vector<Value>> outputs(node.output_count());
  for (size_t i = 0; i < count; ++i) {
    Data arguments;
    for (const Datum& input : inputs) {
      if (input.sequence && input.sequence->size() != count) {
        fail("expected sequences of one length, but got {} and {}", count, input.sequence->size());
      }
      arguments.push_back(input.sequence ? Datum((*input.sequence)[i]) : input);
    }
    const Data results =
        node.subgraph("body", arguments, nullptr, ops::size_value(node.graph(), i));
    if (results.size() != outputs.size()) {
      fail("expected {} results from the body, but got {}", outputs.size(), results.size());
    }
    for (size_t k = 0; k < results.size(); ++k)
      outputs[k].push_back(tensor_of(results[k], "a result"));
  }
  return {outputs.begin(), outputs.end()};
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
