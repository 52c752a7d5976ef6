#include "reference/interpreter.h"

#include <fmt/format.h>

#include <algorithm>
#include <numeric>

#include "base/error.h"
#include "graph/infer.h"
#include "reference/control.h"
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
    if (op.fn == Fn::Bits) {
      // Either float may be held wider than its type.
      const DType word = is_float(dtype) ? in[0].dtype() : dtype;
      const DType real = partner_in_bits(word).value();
      const auto source = std::make_shared<Tensor>(convert(in[0], is_float(dtype) ? word : real));
      return convert({is_float(dtype) ? real : word, dims, source->data(), source}, dtype);
    }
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
  Tensor operator()(const Conv& op) const { return computed(convolve, taps(op.geometry), op, in); }

  Tensor operator()(const Scatter& op) const { return computed(scatter, op, in); }
  Tensor operator()(const Scan& op) const { return computed(scan, op.reduction, op.axis, in[0]); }
  Tensor operator()(const Sort& op) const {
    return computed(reference::sort, op.descending, in[0]);
  }
  Tensor operator()(const Suppress& /*op*/) const { return suppress(in); }
  Tensor operator()(const Fourier& op) const { return computed(fourier, op.inverse, in); }
  Tensor operator()(const ReadSize& /*op*/) const { return in[0]; }
  Tensor operator()(const Control& /*op*/) const { fail_internally("control flow is no constant"); }
  Tensor operator()(const Part& /*op*/) const { fail_internally("control flow is no constant"); }

  Taps taps(const Geometry& geometry) const { return {geometry, bindings, in[0].dims(), dims}; }

  Tensor computed(const auto& function, const auto&... arguments) const {
    Tensor result(dtype, dims);
    function(arguments..., result);
    return result;
  }
};

void bind_sizes(const Input& input, const Tensor& tensor, Bindings& bindings) {
  const Shape& shape = input.type.shape;
  for (size_t axis = 0; axis < std::min(shape.size(), tensor.dims().size()); ++axis) {
    if (const std::string* symbol = shape[axis].as_symbol())
      bindings.emplace(*symbol, tensor.dims()[axis]);
  }
}

void check_sizes(const Input& input, const Tensor& tensor, const Bindings& bindings) {
  const Shape& shape = input.type.shape;
  const auto mismatch = [&](const std::string& reason) {
    fail("input '{}': expected the sizes {}{}, but got [{}]", input.name, to_string(shape), reason,
         fmt::join(tensor.dims(), ", "));
  };
  if (shape.size() != tensor.dims().size()) mismatch("");
  for (size_t axis = 0; axis < shape.size(); ++axis) {
    const std::string* symbol = shape[axis].as_symbol();
    const int64_t expected = evaluate(shape[axis], bindings);
    if (expected != tensor.dims()[axis]) {
      mismatch(symbol ? fmt::format(" with {} = {}", *symbol, expected) : "");
    }
  }
}

// The tensors in the order of the graph's inputs.
std::vector<Tensor> check_inputs(const Graph& graph, const std::map<std::string, Tensor>& inputs,
                                 const RandomState& random) {
  std::vector<std::string> names;
  for (const Value input : graph.inputs()) names.push_back(input.as<Input>()->name);
  std::erase(names, random_key_name);
  for (const auto& [name, tensor] : inputs) {
    if (std::ranges::count(names, name) == 0) {
      fail("there is no input '{}'; the inputs are: {}", name, fmt::join(names, ", "));
    }
  }
  std::vector<Tensor> arguments;
  for (const Value value : graph.inputs()) {
    const Input& input = *value.as<Input>();
    if (input.name == random_key_name) {
      Tensor& key = arguments.emplace_back(input.type.dtype, static_dims(input.type.shape));
      std::ranges::copy(random_key(random), key.mutable_elements<uint64_t>().begin());
      continue;
    }
    const auto found = inputs.find(input.name);
    if (found == inputs.end())
      fail("input '{}' ({}) is missing", input.name, to_string(input.type));
    if (found->second.dtype() != input.type.dtype) {
      fail("input '{}': expected {} elements, but got {}", input.name, long_name(input.type.dtype),
           long_name(found->second.dtype()));
    }
    arguments.push_back(found->second);
  }
  return arguments;
}

// Checks those of the requirements whose sizes are known, and leaves the others.
void check_known(std::vector<Requirement>& requirements, Bindings& bindings) {
  std::erase_if(requirements, [&](const Requirement& requirement) {
    if (!is_known(requirement.lhs, bindings) || !is_known(requirement.rhs, bindings)) return false;
    bind_derived(Shape{requirement.lhs, requirement.rhs}, bindings);
    check(requirement, bindings);
    return true;
  });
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

// What the nodes so far have defined besides their values.
struct Scope {
  Bindings bindings;
  std::map<Value, std::vector<Tensor>> parts;
  bool is_body = false;
};

Tensor evaluate_node(Value value, Operands operands, DType dtype, Scope& scope,
                     const Progress& progress) {
  try {
    if (const auto* part = value.as<Part>()) return scope.parts.at(value.operand(0))[part->index];
    if (control_of(value.op())) {
      scope.parts[value] = run_control(value.op(), operands, scope.bindings, progress);
      return {dtype, {}};
    }
    if (const auto* read = value.as<ReadSize>()) {
      const int64_t size = operands[0].integer_at(0);
      if (size < 0) fail("expected a size, but got {}", size);
      scope.bindings[read->symbol] = size;
    }
    if (const auto* op = value.as<Suppress>()) {
      Tensor kept = suppress(operands);
      scope.bindings[op->symbol] = kept.dims()[0];
      return kept;
    }
    bind_derived(value.shape(), scope.bindings);
    const Dims dims = evaluate(value.shape(), scope.bindings);
    return std::visit(Evaluation{operands, dtype, dims, scope.bindings}, value.op());
  } catch (const SizeError&) {
    throw;  // It names its own node.
  } catch (const Error& error) {
    if (value.sources().empty()) throw;
    fail("node '{}': {}", value.sources().front(), error.what());
  }
}

DType widened(DType dtype) { return is_float(dtype) ? DType::F64 : dtype; }

std::vector<Tensor> run_graph(const Graph& graph, Operands arguments, Scope scope,
                              const InterpretOptions& options) {
  for (size_t i = 0; i < arguments.size(); ++i)
    bind_sizes(*graph.inputs()[i].as<Input>(), arguments[i], scope.bindings);
  std::vector<Requirement> unchecked = graph.requirements();
  // A branch's argument may rest on its requirements, which then say more of what is wrong.
  if (scope.is_body) check_known(unchecked, scope.bindings);
  for (size_t i = 0; i < arguments.size(); ++i)
    check_sizes(*graph.inputs()[i].as<Input>(), arguments[i], scope.bindings);
  check_known(unchecked, scope.bindings);
  auto next_argument = arguments.begin();
  const std::vector<bool> rounded = feeds_integer(graph);
  const std::vector<size_t> last_use = last_uses(graph);
  // Inputs and constants stay in their own type, which is exact, until arithmetic reads them.
  std::vector<Tensor> tensors(graph.values().size());
  for (const Value value : graph.values()) {
    const size_t id = value.id();
    std::vector<Tensor> operands;
    for (const Value operand : value.operands()) operands.push_back(tensors[operand.id()]);
    const DType dtype = rounded[id] ? value.dtype() : widened(value.dtype());
    tensors[id] = value.as<Input>()
                      ? *next_argument++
                      : evaluate_node(value, operands, dtype, scope, options.progress);
    if (!symbols_defined_by(value.op()).empty()) check_known(unchecked, scope.bindings);
    if (options.correct) tensors[id] = options.correct(value, operands, tensors[id]);
    if (options.observe) options.observe(value, convert(tensors[id], widened(value.dtype())));

    for (const Value operand : value.operands()) {
      if (last_use[operand.id()] == id) tensors[operand.id()] = {};
    }
    if (last_use[id] == id) tensors[id] = {};
    options.progress("interpreting", value.id() + 1, std::ssize(tensors));
  }
  std::vector<Tensor> outputs;
  for (const Output& output : graph.outputs()) {
    outputs.push_back(tensors[output.value.id()]);
  }
  return outputs;
}

}  // namespace

std::vector<bool> feeds_integer(const Graph& graph) {
  std::vector<bool> feeds(graph.values().size(), false);
  for (size_t id = feeds.size(); id-- > 0;) {
    const Value value = graph.values()[id];
    const bool truncates = (value.is(Fn::Cast) || value.is(Fn::Bits)) &&
                           is_integer(value.dtype()) && is_float(value.operand(0).dtype());
    const bool accumulates = value.as<Reduce>() || value.as<Window>() || value.as<MatMul>() ||
                             value.as<Conv>() || value.as<Scan>() || value.as<Fourier>();
    if (!truncates && (!feeds[id] || accumulates)) continue;
    for (const Value operand : value.operands()) feeds[operand.id()] = true;
  }
  return feeds;
}

std::vector<Tensor> reference::run_body(const Graph& body, Operands arguments, Bindings bindings,
                                        const Progress& progress) {
  return run_graph(body, arguments, {.bindings = std::move(bindings), .is_body = true},
                   {.progress = progress});
}

std::vector<Tensor> interpret(const Graph& graph, const std::map<std::string, Tensor>& inputs,
                              const InterpretOptions& options) {
  std::vector<Tensor> outputs =
      run_graph(graph, check_inputs(graph, inputs, options.random), {}, options);
  for (size_t i = 0; i < outputs.size(); ++i)
    outputs[i] = convert(outputs[i], graph.outputs()[i].value.dtype());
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
