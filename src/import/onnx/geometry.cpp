#include "import/onnx/geometry.h"

#include <fmt/format.h>

#include <algorithm>
#include <limits>

#include "base/error.h"

namespace gw::onnx {
namespace {

Shape spatial_sizes(Value x, bool channels_last = false) {
  const auto first = x.shape().begin() + (channels_last ? 1 : 2);
  return {first, first + x.rank() - 2};
}

std::string auto_pad(OnnxNode& node) {
  if (node.has("auto_pad") && node.text("auto_pad").empty()) return "NOTSET";
  return node.choice("auto_pad", {"NOTSET", "VALID", "SAME_UPPER", "SAME_LOWER"});
}

Geometry padded_by(const std::string& mode, Geometry stated, const Shape& spatial) {
  if (mode == "VALID") stated.before = stated.after = Shape(stated.rank(), 0);
  if (!mode.starts_with("SAME")) return stated;
  return ops::with_same_padding(std::move(stated), spatial, mode == "SAME_LOWER");
}

}  // namespace

Dims window_list(OnnxNode& node, std::string_view attribute, size_t count, int64_t least) {
  constexpr int64_t most = std::numeric_limits<int32_t>::max();
  Dims list = node.integers(attribute, Dims(count, least));
  const auto is_valid = [&](int64_t entry) { return entry >= least && entry <= most; };
  if (list.size() != count || !std::ranges::all_of(list, is_valid)) {
    fail("expected {} entries from {} to {} in '{}', but got [{}]", count, least, most, attribute,
         fmt::join(list, ", "));
  }
  return list;
}

Geometry stated_geometry(OnnxNode& node, Dims window) {
  const size_t rank = window.size();
  const Shape pads = to_shape(window_list(node, "pads", 2 * rank, 0));
  const auto middle = pads.begin() + std::ssize(window);
  return {std::move(window), window_list(node, "strides", rank, 1),
          window_list(node, "dilations", rank, 1), Shape(pads.begin(), middle),
          Shape(middle, pads.end())};
}

std::string padding_mode(OnnxNode& node, const Geometry& stated) {
  std::string mode = auto_pad(node);
  const Shape none(stated.rank(), 0);
  if (mode != "NOTSET" && (stated.before != none || stated.after != none)) {
    fail("'pads' can't be given with auto_pad = '{}'", mode);
  }
  return mode;
}

Geometry geometry(OnnxNode& node, Dims window, bool channels_last) {
  const Geometry stated = stated_geometry(node, std::move(window));
  return padded_by(padding_mode(node, stated), stated, spatial_sizes(node.input(0), channels_last));
}

// Unlike a convolution, a pool may state `pads` that `auto_pad` overrides.
ops::Pooling pooling(OnnxNode& node, bool channels_last) {
  const Value x = node.input(0);
  expect_rank_at_least(x, 3);
  if (!node.has("kernel_shape")) fail("the attribute 'kernel_shape' is missing");
  const Geometry stated = stated_geometry(node, window_list(node, "kernel_shape", x.rank() - 2, 1));
  return {padded_by(auto_pad(node), stated, spatial_sizes(x, channels_last)),
          node.flag("ceil_mode")};
}

Dims window_of_weights(OnnxNode& node, Value weights) {
  const Value x = node.input(0);
  expect_rank_at_least(x, 3);
  if (weights.rank() != x.rank() || !is_static(weights.shape())) {
    fail_unsupported("expected weights of rank {} and fixed sizes, but got {}", x.rank(),
                     to_string(weights.type()));
  }
  Dims window = static_dims(spatial_sizes(weights));
  if (const Dims stated = node.integers("kernel_shape", window); stated != window) {
    fail("kernel_shape is [{}], but the weights are {}", fmt::join(stated, ", "),
         to_string(weights.type()));
  }
  return window;
}

}  // namespace gw::onnx
