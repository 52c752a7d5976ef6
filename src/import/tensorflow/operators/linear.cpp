// Matrix products, and the sliding windows of convolution and pooling.
#include <fmt/format.h>

#include <algorithm>
#include <limits>

#include "base/error.h"
#include "import/tensorflow/operators.h"
#include "ops/linear_algebra.h"
#include "ops/unpooling.h"
#include "ops/windows.h"

namespace gw::tensorflow {
namespace {

// The attributes say whether each factor is transposed.
Operator matrix_product(std::string_view lhs_attribute, std::string_view rhs_attribute) {
  return [=](TfNode& node) {
    const DType dtype = node.dtype("Tout", node.input(0).dtype());
    const auto factor = [&](size_t position, std::string_view transposed) {
      const Value x = node.input(position);
      expect_rank_at_least(x, 2);
      Axes perm = axis_range(0, x.rank());
      if (node.flag(transposed)) std::swap(perm[x.rank() - 2], perm[x.rank() - 1]);
      return cast(transpose(x, perm), dtype);
    };
    const Value lhs = factor(0, lhs_attribute);
    return matmul(lhs, factor(1, rhs_attribute));
  };
}

Value einsum(TfNode& node) { return ops::einsum(node.text("equation"), node.all_inputs()); }

// A node's image and its lists of one entry an axis, seen as channels-last.
class Image {
 public:
  Image(TfNode& node, int spatial_rank, size_t position = 0)
      : node_(node), rank_(spatial_rank + 2), has_channels_first_(node.has_channels_first()) {
    const Value x = node.input(position);
    if (x.rank() != rank_) {
      fail("expected an input of rank {}, but got {}", rank_, to_string(x.type()));
    }
    value_ = has_channels_first_ ? ops::to_channels_last(x) : x;
  }

  Value value() const { return value_; }
  Shape sizes() const { return {value_.shape().begin() + 1, value_.shape().end() - 1}; }
  // In the node's own layout.
  Value restored(Value result) const {
    return has_channels_first_ ? ops::to_channels_first(result) : result;
  }

  // The spatial entries, which are at least `neutral`. The other two must equal it.
  Dims spatial(const Dims& list, std::string_view name, int64_t neutral = 1) const {
    constexpr int64_t most = std::numeric_limits<int32_t>::max();
    const auto is_valid = [&](int64_t entry) { return entry >= neutral && entry <= most; };
    if (list.size() != rank_ || !std::ranges::all_of(list, is_valid) || list[0] != neutral ||
        list[has_channels_first_ ? 1 : rank_ - 1] != neutral) {
      fail(
          "expected {} entries from {} to {} in '{}', with {} for the batch and the channels, "
          "but got [{}]",
          rank_, neutral, most, name, neutral, fmt::join(list, ", "));
    }
    const auto first = list.begin() + (has_channels_first_ ? 2 : 1);
    return {first, first + rank_ - 2};
  }

  Geometry geometry(Dims window, const Dims& strides, const Shape& sizes) const {
    const Shape none(rank_ - 2, 0);
    Geometry geometry{std::move(window), spatial(strides, "strides"),
                      spatial(node_.integers("dilations", Dims(rank_, 1)), "dilations"), none,
                      none};
    const Dims pairs = node_.integers("explicit_paddings", Dims());
    const std::string mode = node_.choice("padding", {"VALID", "SAME", "EXPLICIT"});
    if (mode == "VALID") return geometry;
    if (mode == "SAME") return ops::with_same_padding(std::move(geometry), sizes, false);
    Dims before;
    Dims after;
    for (size_t i = 0; i < pairs.size(); ++i) (i % 2 == 0 ? before : after).push_back(pairs[i]);
    geometry.before = to_shape(spatial(before, "explicit_paddings", 0));
    geometry.after = to_shape(spatial(after, "explicit_paddings", 0));
    return geometry;
  }

 private:
  TfNode& node_;
  int rank_;
  bool has_channels_first_;
  Value value_;
};

Dims filter_dims(TfNode& node, const Image& image) {
  const Value filter = node.input(1);
  const int rank = image.value().rank();
  if (filter.rank() != rank || !is_static(filter.shape()) || filter.count() == 0) {
    fail("expected a filter of rank {} and fixed sizes above 0, but got {}", rank,
         to_string(filter.type()));
  }
  return static_dims(filter.shape());
}

Value convolve(TfNode& node, const Image& image, Value filter, int64_t groups) {
  const Dims window = static_dims(Shape(filter.shape().begin(), filter.shape().end() - 2));
  const Conv conv{image.geometry(window, node.integers("strides"), image.sizes()), groups};
  return image.restored(node.graph().add(conv, {image.value(), filter}));
}

// A filter with fewer channels than the input makes a grouped convolution.
Operator conv(int spatial_rank) {
  return [spatial_rank](TfNode& node) {
    const Image image(node, spatial_rank);
    const int64_t depth = filter_dims(node, image)[spatial_rank];
    const Size& channels = image.value().size(-1);
    const bool divides = channels.is_constant() && channels.constant() % depth == 0;
    return convolve(node, image, node.input(1), divides ? channels.constant() / depth : 1);
  };
}

// The filter is [height, width, channels, multiplier].
Value depthwise_conv(TfNode& node) {
  const Image image(node, 2);
  const Dims dims = filter_dims(node, image);
  const Value filter = reshape(node.input(1), {dims[0], dims[1], 1, dims[2] * dims[3]});
  return convolve(node, image, filter, dims[2]);
}

// The attributes describe the convolution that leads from the result back to the input.
Value transposed_conv(TfNode& node) {
  const Image image(node, 2, 2);
  const Dims dims = filter_dims(node, image);
  Shape result = node.sizes(0, 4);
  if (node.has_channels_first()) std::rotate(result.begin() + 1, result.begin() + 2, result.end());
  const Shape sizes = {result[1], result[2]};
  Geometry geometry = image.geometry({dims[0], dims[1]}, node.integers("strides"), sizes);
  for (int axis = 0; axis < geometry.rank(); ++axis) {
    const Size reach = (image.sizes()[axis] - 1) * geometry.strides[axis] + geometry.span(axis);
    const Size padded = geometry.before[axis] + sizes[axis] + geometry.after[axis];
    node.graph().require(
        {Requirement::Kind::Equal, floor_div(padded - reach, geometry.strides[axis]), 0});
    geometry.after[axis] = reach - geometry.before[axis] - sizes[axis];
  }
  const Value filter = transpose(node.input(1), {3, 2, 0, 1});
  return image.restored(
      reshape(ops::transposed_conv(image.value(), filter, {}, {geometry}), result));
}

// MaxPoolV2 takes as inputs what the others have as attributes.
ops::Pooling pooling(TfNode& node, const Image& image) {
  const bool has_inputs = node.input_count() > 1;
  Dims window = image.spatial(has_inputs ? node.constants(1) : node.integers("ksize"), "ksize");
  const Dims strides = has_inputs ? node.constants(2) : node.integers("strides");
  return {image.geometry(std::move(window), strides, image.sizes())};
}

Operator max_pool(int spatial_rank) {
  return [spatial_rank](TfNode& node) {
    const Image image(node, spatial_rank);
    return image.restored(ops::pool(Reduction::Max, image.value(), pooling(node, image)));
  };
}

Operator average_pool(int spatial_rank) {
  return [spatial_rank](TfNode& node) {
    const Image image(node, spatial_rank);
    return image.restored(ops::average_pool(image.value(), pooling(node, image), false));
  };
}

}  // namespace

Operators linear_operators() {
  return {
      {"AvgPool", average_pool(2)},
      {"AvgPool3D", average_pool(3)},
      {"BatchMatMul", matrix_product("adj_x", "adj_y")},
      {"BatchMatMulV2", matrix_product("adj_x", "adj_y")},
      {"BatchMatMulV3", matrix_product("adj_x", "adj_y")},
      {"Conv2D", conv(2)},
      {"Conv2DBackpropInput", transposed_conv},
      {"Conv3D", conv(3)},
      {"DepthwiseConv2dNative", depthwise_conv},
      {"Einsum", einsum},
      {"MatMul", matrix_product("transpose_a", "transpose_b")},
      {"MaxPool", max_pool(2)},
      {"MaxPool3D", max_pool(3)},
      {"MaxPoolV2", max_pool(2)},
  };
}

}  // namespace gw::tensorflow
