// Operators that make values from attributes and sizes.
#include <algorithm>

#include "base/error.h"
#include "import/common/range.h"
#include "import/onnx/operators.h"
#include "ops/elementary.h"
#include "ops/indexing.h"

namespace gw::onnx {
namespace {

Tensor stated_constant(OnnxNode& node) {
  if (node.has("value")) return node.tensor("value");
  if (node.has("sparse_value")) return node.tensor("sparse_value");
  if (node.has("value_int")) {
    return Tensor::from_integers(DType::I64, {}, Dims{node.integer("value_int")});
  }
  if (node.has("value_float")) {
    return Tensor::from_doubles(DType::F32, {}, std::vector{node.real("value_float")});
  }
  if (node.has("value_ints")) {
    const Dims values = node.integers("value_ints");
    return Tensor::from_integers(DType::I64, {std::ssize(values)}, values);
  }
  if (node.has("value_floats")) {
    const std::vector<double> values = node.reals("value_floats");
    return Tensor::from_doubles(DType::F32, {std::ssize(values)}, values);
  }
  node.refuse_unread();
  fail("the attribute 'value' is missing");
}

Value literal(OnnxNode& node) { return constant(node.graph(), stated_constant(node)); }

Value constant_of_shape(OnnxNode& node) {
  const Tensor fill = node.has("value") ? node.tensor("value") : Tensor(DType::F32, {});
  if (fill.count() != 1) fail("expected one element in 'value', but found {}", fill.count());
  return broadcast_to(constant(node.graph(), fill.reshaped({})), node.sizes(0));
}

Value shape(OnnxNode& node) {
  const Shape& all = node.input(0).shape();
  const int64_t rank = std::ssize(all);
  const auto bound = [&](std::string_view attribute, int64_t fallback) {
    const int64_t stated = node.integer(attribute, fallback);
    return std::clamp<int64_t>(stated < 0 ? stated + rank : stated, 0, rank);
  };
  const int64_t start = bound("start", 0);
  const Shape part(all.begin() + start, all.begin() + std::max(start, bound("end", rank)));
  return sizes_as_value(node.graph(), part, {part.size()}, DType::I64);
}

Value size(OnnxNode& node) { return ops::size_value(node.graph(), node.input(0).count()); }

Value range(OnnxNode& node) {
  // 16-bit floats are always computed as f32, which is what the default asks for.
  node.expect_default("stash_type", static_cast<int>(DType::F32));
  const Value start = node.scalar(0);
  const Value limit = node.scalar(1);
  return make_range(node.known(), node.symbols(), start, limit, node.scalar(2));
}

Value eye_like(OnnxNode& node) {
  Graph& graph = node.graph();
  const Value x = node.input_of_rank(0, 2);
  const Value offset = ops::positions(graph, x.shape(), 1) - ops::positions(graph, x.shape(), 0);
  return cast(ops::equal(offset, ops::size_value(graph, node.integer("k", 0))),
              to_dtype(node.integer("dtype", static_cast<int>(x.dtype()))));
}

Value one_hot(OnnxNode& node) {
  Graph& graph = node.graph();
  const Value stated = cast(node.input(0), DType::I64);
  const int axis = node.axis(stated.rank() + 1, -1);
  const Size depth = node.size(1);
  const Value values = node.shaped(2, {2});
  const Value from_front =
      ops::select(ops::less(stated, 0), stated + ops::size_value(graph, depth), stated);
  const Value index = ops::unsqueeze(node.opset() < 11 ? stated : from_front, {axis});
  return ops::select(ops::equal(index, ops::along_axis(graph.add(Iota{depth}), axis, index.rank())),
                     ops::pick(values, 0, 1), ops::pick(values, 0, 0));
}

}  // namespace

Operators creation_operators() {
  return {
      {"Constant", literal}, {"ConstantOfShape", constant_of_shape},
      {"EyeLike", eye_like}, {"OneHot", one_hot},
      {"Range", range},      {"Shape", shape},
      {"Size", size},
  };
}

}  // namespace gw::onnx
