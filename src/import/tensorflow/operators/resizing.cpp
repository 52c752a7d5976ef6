// Operators that resize NHWC images.
#include "base/error.h"
#include "import/tensorflow/operators.h"
#include "ops/elementary.h"
#include "ops/indexing.h"
#include "ops/resize.h"

namespace gw::tensorflow {
namespace {

using Mapping = ops::Resampling::Mapping;

Value image_of(TfNode& node) {
  const Value x = node.input(0);
  if (x.rank() != 4) fail("expected an input of rank 4, but got {}", to_string(x.type()));
  return x;
}

Mapping mapping_of(TfNode& node) {
  const bool aligns_corners = node.flag("align_corners");
  if (!node.flag("half_pixel_centers")) {
    return aligns_corners ? Mapping::AlignCorners : Mapping::Asymmetric;
  }
  if (aligns_corners) fail("align_corners and half_pixel_centers can't both be set");
  return Mapping::HalfPixel;
}

Value resize_bilinear(TfNode& node) {
  const Value x = cast(image_of(node), DType::F32);
  const Shape lengths = node.sizes(1, 2);
  return ops::resize(x, {{1, lengths[0]}, {2, lengths[1]}},
                     {ops::Interpolation::Linear, mapping_of(node)});
}

// TensorFlow multiplies by a rounded f32 ratio. Any other formula picks other elements at ties.
Value nearest_sources(Graph& graph, const Size& extent, const Size& length, Mapping mapping) {
  const int corner = mapping == Mapping::AlignCorners ? 1 : 0;
  const Value ratio = ops::size_value(graph, extent - corner, DType::F32) /
                      ops::size_value(graph, max(length - corner, 1), DType::F32);
  const Value place = cast(graph.add(Iota{length}), DType::F32);
  Value source = (mapping == Mapping::HalfPixel ? place + 0.5 : place) * ratio;
  if (mapping == Mapping::AlignCorners) source = source + 0.5;
  return ops::clamp_index(cast(source, DType::I64), extent);
}

Value resize_nearest(TfNode& node) {
  Value x = image_of(node);
  const Shape lengths = node.sizes(1, 2);
  const Mapping mapping = mapping_of(node);
  for (const int axis : {1, 2}) {
    const Size& length = lengths[axis - 1];
    const std::optional<Size> factor = exact_div(length, x.size(axis));
    x = factor && mapping != Mapping::AlignCorners
            ? ops::repeat_each(x, axis, *factor)
            : ops::take(x, axis, nearest_sources(node.graph(), x.size(axis), length, mapping));
  }
  return x;
}

}  // namespace

Operators resizing_operators() {
  return {{"ResizeBilinear", resize_bilinear}, {"ResizeNearestNeighbor", resize_nearest}};
}

}  // namespace gw::tensorflow
