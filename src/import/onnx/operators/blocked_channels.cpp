// The operators of com.microsoft.nchwc, which ONNX Runtime's optimiser writes for one kind of CPU.
// Their images claim to be [batch, channels, height, width], but are stored as [batch, blocks,
// height, width, channels of a block]. Other operators between them rely on that order.
#include "base/error.h"
#include "import/onnx/geometry.h"
#include "import/onnx/named_activations.h"
#include "import/onnx/operators.h"
#include "ops/indexing.h"
#include "ops/resize.h"
#include "ops/statistics.h"

namespace gw::onnx {
namespace {

// The file doesn't say. As ONNX Runtime does, we take it to be for the machine that reads it.
int64_t block_size() {
#if defined(__x86_64__)
  if (!__builtin_cpu_supports("avx512f")) return 8;
#endif
  return 16;
}

Size blocks_in(const Size& channels) {
  if (channels.is_constant() && channels.constant() % block_size() != 0) {
    fail(
        "{} channels aren't whole blocks of {}, so the model was optimised for another kind of CPU",
        channels.constant(), block_size());
  }
  return floor_div(channels, block_size());
}

// The first input, as a plain image with its channels last.
Value unblocked(OnnxNode& node) {
  const Value x = node.input_of_rank(0, 4);
  const Value stored =
      reshape(x, {x.size(0), blocks_in(x.size(1)), x.size(2), x.size(3), block_size()});
  return ops::merge_axes(ops::move_axis(stored, 1, 3), 3, 2);
}

Value blocked(Value image) {
  const Value split = ops::split_axis(image, 3, {blocks_in(image.size(3)), block_size()});
  return reshape(ops::move_axis(split, 3, 1),
                 {image.size(0), image.size(3), image.size(1), image.size(2)});
}

Value reorder_input(OnnxNode& node) {
  const Value x = node.input_of_rank(0, 4);
  const Value image = node.flag("channels_last") ? x : ops::to_channels_last(x);
  const Size missing = round_up(image.size(3), block_size()) - image.size(3);
  return blocked(ops::pad_axis(image, 3, 0, missing, scalar_like(x, 0)));
}

Value reorder_output(OnnxNode& node) {
  const Value image = slice(unblocked(node), 3, 0, node.integer("channels"));
  return node.flag("channels_last") ? image : ops::to_channels_first(image);
}

Value conv(OnnxNode& node) {
  const Value stored = node.input_of_rank(1, 4);
  const Conv conv{geometry(node, window_of_weights(node, stored)), node.integer("group", 1)};
  // The filters are always in blocks. Their channels are too, if there are enough of them.
  const Size& depth = stored.size(1);
  const bool is_deep = depth.constant() >= block_size();
  const Value split =
      reshape(stored, {blocks_in(stored.size(0)), is_deep ? blocks_in(depth) : depth,
                       stored.size(2), stored.size(3), is_deep ? block_size() : 1, block_size()});
  const Value weights = reshape(transpose(split, {2, 3, 1, 4, 0, 5}),
                                {stored.size(2), stored.size(3), depth, stored.size(0)});
  const Value image =
      is_deep || conv.groups > 1 ? unblocked(node) : ops::to_channels_last(node.input(0));
  Value result = node.graph().add(conv, {image, weights});
  if (node.optional_input(2)) result = result + node.shaped(2, {stored.size(0)});
  return summed_and_activated(node, blocked(result));
}

Value max_pool(OnnxNode& node) {
  node.ignore("storage_order");  // It gives no indices.
  return blocked(ops::pool(Reduction::Max, unblocked(node), pooling(node)));
}

Value average_pool(OnnxNode& node) {
  return blocked(ops::average_pool(unblocked(node), pooling(node), node.flag("count_include_pad")));
}

Value global_max_pool(OnnxNode& node) {
  return blocked(reduce(Reduction::Max, unblocked(node), {1, 2}));
}

Value global_average_pool(OnnxNode& node) { return blocked(ops::mean(unblocked(node), {1, 2})); }

Value upsample(OnnxNode& node) {
  using Mapping = ops::Resampling::Mapping;
  const Value image = unblocked(node);
  const Dims scales = window_list(node, "scales", 4, 1);
  const ops::Resampling how{
      node.option<ops::Interpolation>("mode", {{"nearest", ops::Interpolation::Nearest},
                                               {"linear", ops::Interpolation::Linear}}),
      node.option<Mapping>("coordinate_transformation_mode",
                           {{"asymmetric", Mapping::Asymmetric},
                            {"align_corners", Mapping::AlignCorners},
                            {"half_pixel", Mapping::HalfPixel}}),
      ops::Resampling::Rounding::Down};
  return blocked(
      ops::resize(image, {{1, image.size(1) * scales[2]}, {2, image.size(2) * scales[3]}}, how));
}

}  // namespace

Operators blocked_channel_operators() {
  return {
      {"com.microsoft.nchwc.AveragePool", average_pool},
      {"com.microsoft.nchwc.Conv", conv},
      {"com.microsoft.nchwc.GlobalAveragePool", global_average_pool},
      {"com.microsoft.nchwc.GlobalMaxPool", global_max_pool},
      {"com.microsoft.nchwc.MaxPool", max_pool},
      {"com.microsoft.nchwc.ReorderInput", reorder_input},
      {"com.microsoft.nchwc.ReorderOutput", reorder_output},
      {"com.microsoft.nchwc.Upsample", upsample},
  };
}

}  // namespace gw::onnx
