#include "reference/interpreter.h"

#include <fmt/format.h>

#include <algorithm>
#include <numeric>

#include "base/error.h"
#include "graph/infer.h"
#include "reference/lanes.h"
#include "reference/ops.h"

namespace gw {
namespace {

using namespace reference;

// Computes one op. Arithmetic rounds to `dtype`; ops that only move elements round nothing.
struct Evaluation {
  Operands in;
  DType dtype;
  Dims dims;
  const Bindings& bindings;

  Tensor operator()(const Input& op) const { fail_internally("'{}' is no constant", op.name); }
  Tensor operator()(const Constant& op) const { return op.tensor; }
  Tensor operator()(const Iota& /*op*/) const {
    Tensor result(dtype, dims);
    const std::span<int64_t> elements = result.mutable_elements<int64_t>();
    std::iota(elements.begin(), elements.end(), int64_t{0});
    return result;
  }
  Tensor operator()(const SizeOf& op) const {
    return Tensor::from_integers(dtype, {}, evaluate(Shape{op.size}, bindings));
  }
  Tensor operator()(const Pointwise& op) const {
    if (op.fn == Fn::Cast) return convert(in[0], op.cast_to);
    return computed(reference::apply, op.fn, in);
  }
  Tensor operator()(const Reshape& /*op*/) const { return in[0].reshaped(dims); }
  Tensor operator()(const Transpose& op) const { return transposed(in[0], op.perm, dims); }
  Tensor operator()(const Broadcast& /*op*/) const { return repeated(in[0], dims); }
  Tensor operator()(const Slice& op) const {
    return sliced(in[0], evaluate(op.starts, bindings), op.steps, dims);
  }
  Tensor operator()(const Pad& op) const { return padded(in, evaluate(op.before, bindings), dims); }
  Tensor operator()(const Concat& op) const { return concatenated(in, op.axis, dims); }
  Tensor operator()(const Gather& op) const { return gathered(in, op.axis, dims); }
  Tensor operator()(const Reduce& op) const {
    return computed(reference::reduce, op.reduction, in[0]);
  }
  Tensor operator()(const Window& op) const {
    return computed(pool, op.reduction, taps(op.geometry), in[0]);
  }
  Tensor operator()(const MatMul& /*op*/) const { return computed(multiply, in[0], in[1]); }
  Tensor operator()(const Conv& op) const {
    return computed(convolve, taps(op.geometry), op.groups, in);
  }

  Taps taps(const Geometry& geometry) const { return {geometry, bindings, in[0].dims(), dims}; }

  Tensor computed(const auto& function, const auto&... arguments) const {
    Tensor result(dtype, dims);
    function(arguments..., result);
    return result;
  }
};

void bind_sizes(const Input& input, const Tensor& tensor, Bindings& bindings) {
  const Shape& shape = input.type.shape;
  if (tensor.dtype() != input.type.dtype) {
    fail("input '{}': expected {} elements, but got {}", input.name, long_name(input.type.dtype),
         long_name(tensor.dtype()));
  }
  const auto mismatch = [&](const std::string& reason) {
    fail("input '{}': expected the sizes {}{}, but got [{}]", input.name, to_string(shape), reason,
         fmt::join(tensor.dims(), ", "));
  };
  if (shape.size() != tensor.dims().size()) mismatch("");
  for (size_t axis = 0; axis < shape.size(); ++axis) {
    const std::string* symbol = shape[axis].as_symbol();
    if (symbol) bindings.emplace(*symbol, tensor.dims()[axis]);
    const int64_t expected = evaluate(shape[axis], bindings);
    if (expected != tensor.dims()[axis]) {
      mismatch(symbol ? fmt::format(" with {} = {}", *symbol, expected) : "");
    }
  }
}

Bindings check_inputs(const Graph& graph, const std::map<std::string, Tensor>& inputs) {
  std::vector<std::string> names;
  for (const Value input : graph.inputs()) names.push_back(input.as<Input>()->name);
  for (const auto& [name, tensor] : inputs) {
    if (std::ranges::count(names, name) == 0) {
      fail("there is no input '{}'; the inputs are: {}", name, fmt::join(names, ", "));
    }
  }
  Bindings bindings;
  for (const Value value : graph.inputs()) {
    const Input& input = *value.as<Input>();
    const auto found = inputs.find(input.name);
    if (found == inputs.end())
      fail("input '{}' ({}) is missing", input.name, to_string(input.type));
    bind_sizes(input, found->second, bindings);
  }
  for (const Requirement& requirement : graph.requirements()) check(requirement, bindings);
  return bindings;
}

// By id, the last node that needs a value. Outputs are needed past the end.
std::vector<size_t> last_uses(const Graph& graph) {
  std::vector<size_t> last(graph.values().size());
  for (const Value value : graph.values()) {
    last[value.id()] = value.id();
    for (const Value operand : value.operands()) last[operand.id()] = value.id();
  }
  for (const Output& output : graph.outputs()) last[output.value.id()] = last.size();
  return last;
}

Tensor evaluate_node(Value value, Operands operands, DType dtype, const Bindings& bindings) {
  try {
    return std::visit(Evaluation{operands, dtype, evaluate(value.shape(), bindings), bindings},
                      value.op());
  } catch (const Error& error) {
    if (value.sources().empty()) throw;
    fail("node '{}': {}", value.sources().front(), error.what());
  }
}

DType widened(DType dtype) { return is_float(dtype) ? DType::F64 : dtype; }

}  // namespace

std::vector<bool> feeds_integer(const Graph& graph) {
  std::vector<bool> feeds(graph.values().size(), false);
  for (size_t id = feeds.size(); id-- > 0;) {
    const Value value = graph.values()[id];
    const bool truncates =
        value.is(Fn::Cast) && is_integer(value.dtype()) && is_float(value.operand(0).dtype());
    const bool accumulates =
        value.as<Reduce>() || value.as<Window>() || value.as<MatMul>() || value.as<Conv>();
    if (!truncates && (!feeds[id] || accumulates)) continue;
    for (const Value operand : value.operands()) feeds[operand.id()] = true;
  }
  return feeds;
}

std::vector<Tensor> interpret(const Graph& graph, const std::map<std::string, Tensor>& inputs,
                              const InterpretOptions& options) {
  const Bindings bindings = check_inputs(graph, inputs);
  const std::vector<bool> rounded = feeds_integer(graph);
  const std::vector<size_t> last_use = last_uses(graph);
  // Inputs and constants stay in their own type, which is exact, until arithmetic reads them.
  std::vector<Tensor> tensors(graph.values().size());
  for (const Value value : graph.values()) {
    const size_t id = value.id();
    std::vector<Tensor> operands;
    for (const Value operand : value.operands()) operands.push_back(tensors[operand.id()]);
    const DType dtype = rounded[id] ? value.dtype() : widened(value.dtype());
    const auto* input = value.as<Input>();
    tensors[id] = input ? inputs.at(input->name) : evaluate_node(value, operands, dtype, bindings);
    if (options.observe) options.observe(value, convert(tensors[id], widened(value.dtype())));

    for (const Value operand : value.operands()) {
      if (last_use[operand.id()] == id) tensors[operand.id()] = {};
    }
    if (last_use[id] == id) tensors[id] = {};
    options.progress("interpreting", value.id() + 1, std::ssize(tensors));
  }
  std::vector<Tensor> outputs;
  for (const Output& output : graph.outputs()) {
    outputs.push_back(convert(tensors[output.value.id()], output.value.dtype()));
  }
  return outputs;
}

Tensor fold(const Op& op, std::span<const Tensor> operands) {
  std::vector<Type> types;
  for (const Tensor& operand : operands) {
    types.push_back({operand.dtype(), to_shape(operand.dims())});
  }
  const Type type = infer(op, types).type;
  return std::visit(Evaluation{operands, type.dtype, static_dims(type.shape), {}}, op);
}

}  // namespace gw
