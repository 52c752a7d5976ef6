#include "graph/op.h"

#include <algorithm>
#include <array>
#include <limits>
#include <utility>

#include "base/error.h"
#include "base/overloaded.h"

namespace gw {
namespace {

constexpr std::array<std::string_view, static_cast<size_t>(Fn::Select) + 1> fn_names{
    "cast", "neg", "abs",  "not",        "sqrt",        "exp",   "log",  "tanh",       "erf",
    "sin",  "cos", "asin", "acos",       "atan",        "floor", "ceil", "round",      "is_nan",
    "bits", "add", "sub",  "mul",        "div",         "rem",   "pow",  "min",        "max",
    "and",  "or",  "xor",  "shift_left", "shift_right", "equal", "less", "less_equal", "select"};

constexpr std::array<std::string_view, std::variant_size_v<Op>> op_names{
    "input",     "constant", "iota",    "size",   "pointwise", "reshape",  "transpose",
    "broadcast", "slice",    "pad",     "concat", "gather",    "reduce",   "window",
    "matmul",    "conv",     "scatter", "scan",   "sort",      "suppress", "fourier",
    "read_size", "if",       "loop",    "part"};

}  // namespace

Axes axis_range(int first, int end) {
  Axes axes;
  for (int axis = first; axis < end; ++axis) axes.push_back(axis);
  return axes;
}

std::string to_string(const Type& type) {
  return fmt::format("{}{}", to_string(type.dtype), to_string(type.shape));
}

std::string_view to_string(Fn fn) { return fn_names[static_cast<size_t>(fn)]; }

std::optional<Fn> parse_fn(std::string_view name) {
  const auto* found = std::ranges::find(fn_names, name);
  if (found == fn_names.end()) return std::nullopt;
  return static_cast<Fn>(found - fn_names.begin());
}

int arity(Fn fn) {
  if (fn == Fn::Select) return 3;
  return fn < Fn::Add ? 1 : 2;
}

std::string_view to_string(Reduction reduction) {
  constexpr std::array<std::string_view, 4> names{"sum", "product", "max", "min"};
  return names[static_cast<size_t>(reduction)];
}

Fn combiner(Reduction reduction) {
  constexpr std::array<Fn, 4> functions{Fn::Add, Fn::Mul, Fn::Max, Fn::Min};
  return functions[static_cast<size_t>(reduction)];
}

Tensor identity(Reduction reduction, DType dtype) {
  constexpr double infinity = std::numeric_limits<double>::infinity();
  const std::array<double, 4> values{0, 1, dtype == DType::Bool ? 0 : -infinity, infinity};
  Tensor scalar(dtype, {});
  scalar.set_double(0, values[static_cast<size_t>(reduction)]);
  return scalar;
}

std::string_view op_name(const Op& op) {
  if (const auto* pointwise = std::get_if<Pointwise>(&op)) return to_string(pointwise->fn);
  return op_names[op.index()];
}

bool is_product(const Op& op) {
  return std::holds_alternative<MatMul>(op) || std::holds_alternative<Conv>(op);
}

std::optional<DType> operand_type_of(const Op& op) {
  if (const auto* conv = std::get_if<Conv>(&op)) return conv->operand_type;
  const auto* matmul = std::get_if<MatMul>(&op);
  return matmul ? matmul->operand_type : std::nullopt;
}

Op with_operand_type(Op op, std::optional<DType> type) {
  if (auto* conv = std::get_if<Conv>(&op)) conv->operand_type = type;
  if (auto* matmul = std::get_if<MatMul>(&op)) matmul->operand_type = type;
  return op;
}

std::optional<DType> as_operand_type(DType dtype) {
  return dtype == DType::F16 || dtype == DType::BF16 ? std::optional(dtype) : std::nullopt;
}

const Control* control_of(const Op& op) {
  if (const auto* branch = std::get_if<If>(&op)) return branch;
  return std::get_if<Loop>(&op);
}

Control* control_of(Op& op) { return const_cast<Control*>(control_of(std::as_const(op))); }

std::vector<std::string> symbols_defined_by(const Op& op) {
  if (const auto* read = std::get_if<ReadSize>(&op)) return {read->symbol};
  if (const auto* suppress = std::get_if<Suppress>(&op)) return {suppress->symbol};
  const Control* control = control_of(op);
  return control ? control->defines : std::vector<std::string>();
}

Shape sizes_in(const Op& op) {
  const auto both = [](Shape first, const Shape& second) {
    first.insert(first.end(), second.begin(), second.end());
    return first;
  };
  const auto sizes = Overloaded{
      [](const Input& input) { return input.type.shape; },
      [](const Iota& iota) { return Shape{iota.length}; },
      [](const SizeOf& size) { return Shape{size.size}; },
      [](const Reshape& reshape) { return reshape.shape; },
      [](const Broadcast& broadcast) { return broadcast.shape; },
      [&](const Slice& slice) { return both(slice.starts, slice.shape); },
      [&](const Pad& pad) { return both(pad.before, pad.after); },
      [&](const Window& window) { return both(window.geometry.before, window.geometry.after); },
      [&](const Conv& conv) { return both(conv.geometry.before, conv.geometry.after); },
      [](const Sort& sort) { return Shape{sort.count}; },
      [](const Part& part) { return part.type.shape; },
      [](const auto& /*other*/) { return Shape(); }};
  return std::visit(sizes, op);
}

}  // namespace gw
