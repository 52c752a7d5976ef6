// The sliding windows of convolution and pooling, forwards and in reverse.
#include "ops/windows.h"
#include "base/error.h"
#include "import/onnx/geometry.h"
#include "import/onnx/named_activations.h"
#include "import/onnx/operators.h"
#include "ops/elementary.h"
#include "ops/indexing.h"
#include "ops/sampling.h"
#include "ops/unpooling.h"

namespace gw::onnx {
namespace {

// Such as the filters that a segmenter makes for each object that it has found.
Value conv_with_dynamic_weights(OnnxNode& node) {
  const Value x = node.input(0);
  expect_rank_at_least(x, 3);
  const Value weights = node.input_of_rank(1, x.rank());
  node.ignore("kernel_shape");  // The weights say the same.
  const Geometry stated = stated_geometry(node, Dims(x.rank() - 2, 1));
  const std::string mode = padding_mode(node, stated);
  ops::Blocks blocks{{x.shape().begin() + 2, x.shape().end()},
                     {weights.shape().begin() + 2, weights.shape().end()},
                     stated.strides,
                     stated.dilations,
                     stated.before,
                     stated.after};
  for (int axis = 0; mode.starts_with("SAME") && axis < stated.rank(); ++axis) {
    const Size span = (blocks.block[axis] - 1) * stated.dilations[axis] + 1;
    const Size last = round_up(blocks.image[axis], stated.strides[axis]) - stated.strides[axis];
    const Size total = max(last + span - blocks.image[axis], 0);
    blocks.before[axis] = mode == "SAME_UPPER" ? floor_div(total, 2) : ceil_div(total, 2);
    blocks.after[axis] = total - blocks.before[axis];
  }
  const Value result = ops::conv_by_columns(x, weights, blocks, node.integer("group", 1));
  if (!node.optional_input(2)) return result;
  return result + ops::along_axis(node.shaped(2, {weights.size(0)}), 1, x.rank());
}

Value conv(OnnxNode& node) {
  if (!is_static(node.input(1).shape())) return conv_with_dynamic_weights(node);
  return ops::conv_channels_first(
      node.input(0), node.input(1), node.optional_input(2),
      {geometry(node, window_of_weights(node, node.input(1))), node.integer("group", 1)});
}

Value fused_conv(OnnxNode& node) { return summed_and_activated(node, conv(node)); }

// Of a transposed conv. Its window means nothing where the weights' sizes aren't fixed.
Geometry stated_cut(OnnxNode& node) {
  const Value weights = node.input(1);
  if (is_static(weights.shape())) return stated_geometry(node, window_of_weights(node, weights));
  expect_rank_at_least(node.input(0), 3);
  node.ignore("kernel_shape");  // The weights say the same.
  return stated_geometry(node, Dims(node.input(0).rank() - 2, 1));
}

Value transposed_conv_by(OnnxNode& node, Geometry cut, size_t bias_position) {
  const Value x = node.input(0);
  const Value weights = node.input_of_rank(1, x.rank());
  const std::string mode = padding_mode(node, cut);
  const Dims extra = window_list(node, "output_padding", cut.rank(), 0);
  const Dims wanted = node.integers("output_shape", Dims());
  if (!wanted.empty() && wanted.size() != cut.rank() && wanted.size() != x.rank()) {
    fail("expected {} entries in 'output_shape', but got {}", cut.rank(), wanted.size());
  }
  for (int axis = 0; axis < cut.rank(); ++axis) {
    if (!wanted.empty() || mode.starts_with("SAME")) {
      const Size& extent = x.size(axis + 2);
      const Size length =
          wanted.empty() ? extent * cut.strides[axis] : wanted[wanted.size() - cut.rank() + axis];
      const Size span = (weights.size(axis + 2) - 1) * cut.dilations[axis] + 1;
      Size total = (extent - 1) * cut.strides[axis] + extra[axis] + span - length;
      // A result that is too short grows at its end, but only to a stated length.
      if (wanted.empty()) total = max(total, 0);
      cut.before[axis] = max(mode == "SAME_UPPER" ? floor_div(total, 2) : ceil_div(total, 2), 0);
      cut.after[axis] = total - cut.before[axis];
    }
    cut.after[axis] -= extra[axis];
  }
  const int64_t groups = node.integer("group", 1);
  const Value bias = node.optional_input(bias_position)
                         ? node.shaped(bias_position, {weights.size(1) * groups})
                         : Value();
  if (!is_static(weights.shape())) {
    const Value result = ops::transposed_conv_by_columns(x, weights, {cut, groups});
    return bias ? result + ops::along_axis(bias, 1, x.rank()) : result;
  }
  return ops::to_channels_first(
      ops::transposed_conv(ops::to_channels_last(x), weights, bias, {cut, groups}));
}

Value transposed_conv(OnnxNode& node) { return transposed_conv_by(node, stated_cut(node), 2); }

Value transposed_conv_with_given_pads(OnnxNode& node) {
  Geometry cut = stated_cut(node);
  const Shape pads = node.sizes(2);
  if (pads.size() != 2 * cut.window.size()) {
    fail("expected {} pads, but got {}", 2 * cut.rank(), to_string(pads));
  }
  cut.before.assign(pads.begin(), pads.begin() + cut.rank());
  cut.after.assign(pads.begin() + cut.rank(), pads.end());
  return transposed_conv_by(node, cut, 3);
}

// Each word's letters are convolved and pooled. A word of no letters gives zeros.
Value word_conv_embedding(OnnxNode& node) {
  for (const auto* size : {"char_embedding_size", "conv_window_size", "embedding_size"}) {
    node.ignore(size);  // The weights say the same.
  }
  const Value letters = node.input_of_rank(0, 2);
  const Value weights = ops::squeeze(node.input_of_rank(1, 4), {1});
  if (!is_static(weights.shape())) fail_unsupported("expected weights of fixed sizes");
  const Conv along{{{weights.size(1).constant()}, {1}, {1}, {0}, {0}}};
  const Value embedded = ops::take(node.input_of_rank(3, 2), 0, letters);
  const Value features =
      ops::tanh(node.graph().add(along, {embedded, ops::move_axis(weights, 0, 2)}) + node.input(2));
  const Value is_letter = ops::less(0, ops::unsqueeze(letters, {2}));
  const Value lengths = reduce(Reduction::Sum, cast(is_letter, DType::I64), {1});
  const Value last = ops::maximum(lengths - ops::size_value(node.graph(), weights.size(1)), 0);
  const Value counts = ops::less_equal(ops::positions(node.graph(), features.shape(), 1), last);
  const Value best =
      reduce(Reduction::Max, ops::select(counts, features, scalar_like(features, -1)), {1});
  return ops::squeeze(ops::select(slice(is_letter, 1, 0, 1), best, scalar_like(best, 0)), {1});
}

Value deformable_conv(OnnxNode& node) {
  const Value x = node.input(0);
  const Conv conv{stated_geometry(node, window_of_weights(node, node.input(1))),
                  node.integer("group", 1)};
  const int spatial = conv.geometry.rank();
  const Shape taps = {node.integer("offset_group", 1), product(to_shape(conv.geometry.window))};
  // A plain conv of these operands checks them, and has the result's sizes.
  Shape shape = ops::conv_channels_first(x, node.input(1), node.optional_input(3), conv).shape();
  const auto for_each_tap = [&](size_t position, const Shape& sizes) {
    shape[1] = product(sizes);
    return ops::split_axis(ops::to_channels_last(node.shaped(position, shape)), spatial + 1, sizes);
  };
  const Value offsets = for_each_tap(2, {taps[0], taps[1], spatial});
  const Value mask = node.optional_input(4) ? for_each_tap(4, taps) : Value();
  const Value weights = ops::move_axis(ops::to_channels_last(node.input(1)), 0, spatial + 1);
  const Value result = ops::deformable_conv(ops::to_channels_last(x), weights, offsets, mask, conv);
  return ops::to_channels_first(node.optional_input(3) ? result + node.input(3) : result);
}

std::vector<Value> max_pool(OnnxNode& node) {
  const bool column_major = node.flag("storage_order");
  const ops::Pooling windows = pooling(node);
  const Value x = node.input(0);
  const Value maxima = ops::pool(Reduction::Max, ops::to_channels_last(x), windows);
  if (!node.has_output(1)) return {ops::to_channels_first(maxima)};
  const auto offset = [&](int axis) {
    return ops::positions(node.graph(), x.shape(), axis) *
           ops::size_value(node.graph(), row_major_strides(x.shape())[axis]);
  };
  const Value pixels = ops::to_channels_first(ops::positions_of_maxima(maxima, column_major));
  return {ops::to_channels_first(maxima), pixels + (offset(0) + offset(1))};
}

Value max_unpool(OnnxNode& node) {
  const Value x = node.input(0);
  const Geometry windows = pooling(node).geometry;
  Shape shape = x.shape();
  for (int axis = 0; axis < windows.rank(); ++axis) {
    shape[axis + 2] = (shape[axis + 2] - 1) * windows.strides[axis] + windows.span(axis) -
                      windows.before[axis] - windows.after[axis];
  }
  if (node.optional_input(2)) shape = node.sizes(2);
  if (shape.size() != x.rank()) fail("expected {} sizes, but got {}", x.rank(), to_string(shape));
  const Value zeros = broadcast_to(scalar_like(x, 0), {product(shape)});
  return reshape(ops::scatter(zeros, 0, {node.shaped(1, x.shape())}, x), shape);
}

Value channels_last_max_pool(OnnxNode& node) {
  return ops::pool(Reduction::Max, node.input(0), pooling(node, true));
}

// The p-norm of what `sum` adds up.
Value norm_by(OnnxNode& node, const std::function<Value(Value)>& sum) {
  const Value x = ops::widened(node.input(0));
  const double order =
      node.opset() < 2 ? node.real("p", 2) : static_cast<double>(node.integer("p", 2));
  const Value total = sum(ops::power(ops::abs(x), scalar_like(x, order)));
  return cast(order == 2 ? ops::sqrt(total) : ops::power(total, scalar_like(x, 1 / order)),
              node.input(0).dtype());
}

Value lp_pool(OnnxNode& node) {
  const ops::Pooling windows = pooling(node);
  return norm_by(node, [&](Value x) {
    return ops::to_channels_first(ops::pool(Reduction::Sum, ops::to_channels_last(x), windows));
  });
}

Value global_lp_pool(OnnxNode& node) {
  return norm_by(node, [](Value x) { return reduce(Reduction::Sum, x, axis_range(2, x.rank())); });
}

Value columns_to_image(OnnxNode& node) {
  const Shape image = node.sizes(1);
  const Shape block = node.sizes(2);
  if (image.size() != block.size()) {
    fail("the image {} and the block {} differ in rank", to_string(image), to_string(block));
  }
  const Geometry stated = stated_geometry(node, Dims(image.size(), 1));
  return ops::columns_to_image(
      node.input_of_rank(0, 3),
      {image, block, stated.strides, stated.dilations, stated.before, stated.after});
}

Value average_pool(OnnxNode& node) {
  const ops::Pooling windows = pooling(node);
  const Value x = ops::to_channels_last(node.input(0));
  return ops::to_channels_first(ops::average_pool(x, windows, node.flag("count_include_pad")));
}

}  // namespace

Operators window_operators() {
  return {
      {"AveragePool", average_pool},
      {"Col2Im", columns_to_image},
      {"Conv", conv},
      {"ConvTranspose", transposed_conv},
      {"DeformConv", deformable_conv},
      {"GlobalLpPool", global_lp_pool},
      {"LpPool", lp_pool},
      {"MaxPool", max_pool},
      {"MaxUnpool", max_unpool},
      {"com.microsoft.ConvTransposeWithDynamicPads", transposed_conv_with_given_pads},
      {"com.microsoft.FusedConv", fused_conv},
      {"com.microsoft.NhwcMaxPool", channels_last_max_pool},
      {"com.microsoft.WordConvEmbedding", word_conv_embedding},
  };
}

}  // namespace gw::onnx
