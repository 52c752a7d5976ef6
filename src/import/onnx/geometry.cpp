#include "import/onnx/geometry.h"

#include <fmt/format.h>

#include <algorithm>
#include <limits>

#include "base/error.h"
#include "ops/windows.h"

namespace gw::onnx {
namespace {

Shape spatial_sizes(Value x) { return {x.shape().begin() + 2, x.shape().end()}; }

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
  std::string mode = node.choice("auto_pad", {"NOTSET", "VALID", "SAME_UPPER", "SAME_LOWER"});
  const Shape none(stated.rank(), 0);
  if (mode != "NOTSET" && (stated.before != none || stated.after != none)) {
    fail("'pads' can't be given with auto_pad = '{}'", mode);
  }
  return mode;
}

Geometry geometry(OnnxNode& node, Dims window) {
  Geometry stated = stated_geometry(node, std::move(window));
  const std::string mode = padding_mode(node, stated);
  if (!mode.starts_with("SAME")) return stated;
  return ops::with_same_padding(std::move(stated), spatial_sizes(node.input(0)),
                                mode == "SAME_LOWER");
}

Dims window_of_weights(OnnxNode& node, Value weights) {
  const Value x = node.input(0);
  expect_rank_at_least(x, 3);
  if (weights.rank() != x.rank() || !is_static(weights.shape())) {
    fail("expected weights of rank {} and fixed sizes, but got {}", x.rank(),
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
