// Operators that ONNX has dropped, and ONNX Runtime's forerunners of those that it has since
// gained.
#include "base/error.h"
#include "import/common/range.h"
#include "import/onnx/operators.h"
#include "ops/indexing.h"

namespace gw::onnx {
namespace {

Operator same_as(std::string_view type) {
  return [type](OnnxNode& node) { return (*find_operator(type))(node); };
}

Value scale(OnnxNode& node) { return node.input(0) * node.real("scale", 1); }

Value scale_image(OnnxNode& node) {
  const Value x = node.input_of_rank(0, 4);
  const std::vector<double> stated = node.reals("bias");
  node.graph().require({Requirement::Kind::Equal, x.size(1), stated.size()});
  const Tensor bias = Tensor::from_doubles(x.dtype(), {std::ssize(stated), 1, 1}, stated);
  return scale(node) + constant(node.graph(), bias);
}

// The border is left, top, right and bottom. The "scale" is a height and a width to keep.
Value crop(OnnxNode& node) {
  Value x = node.input_of_rank(0, 4);
  const Dims border = node.integers("border");
  const Dims kept = node.integers("scale", Dims());
  if (border.size() != 4 || (!kept.empty() && kept.size() != 2)) {
    fail("expected 4 entries in 'border' and 2 in 'scale', but got {} and {}", border.size(),
         kept.size());
  }
  for (const int axis : {2, 3}) {
    const int64_t start = border[3 - axis];
    x = slice(x, axis, start,
              kept.empty() ? x.size(axis) - start - border[5 - axis] : kept[axis - 2]);
  }
  return x;
}

Value expand_dims(OnnxNode& node) {
  const Value x = node.input(0);
  return ops::unsqueeze(x, {to_axis(node.whole_number(1), x.rank() + 1)});
}

Value range(OnnxNode& node) {
  const Value start = node.scalar(0);
  const Value step = node.optional_input(2) ? node.scalar(2) : scalar_like(start, 1);
  return make_range(node.known(), node.symbols(), start, node.scalar(1), step);
}

}  // namespace

Operators retired_operators() {
  return {
      {"Crop", crop},
      {"DynamicSlice", same_as("Slice")},
      {"ImageScaler", scale_image},
      {"MemcpyFromHost", same_as("Identity")},
      {"MemcpyToHost", same_as("Identity")},
      {"Scale", scale},
      {"com.microsoft.ExpandDims", expand_dims},
      {"com.microsoft.GatherND", same_as("GatherND")},
      {"com.microsoft.Pad", same_as("Pad")},
      {"com.microsoft.Range", range},
      {"com.microsoft.SampleOp", same_as("Identity")},
      {"com.microsoft.Trilu", same_as("Trilu")},
  };
}

}  // namespace gw::onnx
