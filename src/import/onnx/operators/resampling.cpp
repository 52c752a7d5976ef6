// Operators that read an image at other positions than its pixels'.
#include <algorithm>
#include <cmath>

#include "base/error.h"
#include "import/onnx/operators.h"
#include "ops/elementary.h"
#include "ops/indexing.h"
#include "ops/sampling.h"
#include "ops/windows.h"

namespace gw::onnx {
namespace {

using ops::Interpolation;
using ops::ResizedAxis;
using Mapping = ops::Resampling::Mapping;
using Rounding = ops::Resampling::Rounding;

bool has_elements(Value value) { return value && value.count() != 0; }

// The elements of a vector as f32 scalars, which are Constant nodes where they are known.
std::vector<Value> factors(OnnxNode& node, Value vector, size_t count, std::string_view what) {
  if (vector.rank() == 1 && !vector.size(0).is_constant()) {
    node.graph().require({Requirement::Kind::Equal, vector.size(0), count});
    vector = slice(vector, 0, 0, count);
  }
  if (vector.shape() != Shape{count}) {
    fail("expected {} {}, but got {}", count, what, to_string(vector.type()));
  }
  std::vector<Value> values = node.elements(vector);
  for (Value& value : values) {
    value = cast(value, DType::F32);
    if (const auto known = node.known().tensor(value)) value = constant(node.graph(), *known);
  }
  return values;
}

Value float_size(OnnxNode& node, const Size& size) {
  return ops::size_value(node.graph(), size, DType::F32);
}

Size scaled_length(OnnxNode& node, const Size& extent, Value scale) {
  if (const auto known = splat_of(scale)) {
    const double factor = known->double_at(0);
    if (!(factor > 0 && factor < 0x1p31)) fail("expected a positive scale, but got {}", factor);
    // Such a product is exact, so the length stays a formula of the input's.
    constexpr int64_t parts = 64;
    if (const double share = factor * parts; share == std::floor(share)) {
      return floor_div(extent * static_cast<int64_t>(share), parts);
    }
  }
  return node.symbols().read(cast(float_size(node, extent) * scale, DType::I64));
}

std::vector<ResizedAxis> by_scales(OnnxNode& node, const Axes& axes, Value vector) {
  const std::vector<Value> scales = factors(node, vector, axes.size(), "scales");
  std::vector<ResizedAxis> targets;
  for (size_t i = 0; i < axes.size(); ++i) {
    const Size& extent = node.input(0).size(axes[i]);
    targets.push_back({axes[i], scaled_length(node, extent, scales[i]), scales[i]});
  }
  return targets;
}

std::vector<ResizedAxis> by_sizes(OnnxNode& node, const Axes& axes, const std::string& policy) {
  const Value x = node.input(0);
  const Shape sizes = node.sizes(3);
  if (sizes.size() != axes.size())
    fail("expected {} sizes, but got {}", axes.size(), to_string(sizes));
  std::vector<ResizedAxis> targets;
  for (size_t i = 0; i < axes.size(); ++i) targets.push_back({axes[i], sizes[i]});
  if (policy == "stretch") return targets;
  Value scale;
  for (const ResizedAxis& target : targets) {
    const Value ratio = float_size(node, target.length) / float_size(node, x.size(target.axis));
    scale = scale ? pointwise(policy == "not_larger" ? Fn::Min : Fn::Max, {scale, ratio}) : ratio;
  }
  for (ResizedAxis& target : targets) {
    target.scale = scale;
    target.length = node.symbols().read(float_size(node, x.size(target.axis)) * scale + 0.5);
  }
  return targets;
}

// Images are resized with their channels last, as the convs around them have it.
Value resize_image(Value x, std::vector<ResizedAxis> targets, const ops::Resampling& how) {
  const auto keeps_channels = [&](const ResizedAxis& target) {
    return target.axis != 1 || target.length == x.size(1);
  };
  // Between convolutions, the transposes around the resizing cancel with theirs.
  const bool follows_a_conv = std::ranges::any_of(
      x.graph().values(), [](Value value) { return value.as<Conv>() != nullptr; });
  if (x.rank() < 4 || !follows_a_conv || !std::ranges::all_of(targets, keeps_channels))
    return ops::resize(x, targets, how);
  for (ResizedAxis& target : targets) {
    if (target.axis > 0) target.axis = target.axis == 1 ? x.rank() - 1 : target.axis - 1;
  }
  return ops::to_channels_first(ops::resize(ops::to_channels_last(x), targets, how));
}

Interpolation interpolation(OnnxNode& node) {
  return node.option<Interpolation>("mode", {{"nearest", Interpolation::Nearest},
                                             {"linear", Interpolation::Linear},
                                             {"bilinear", Interpolation::Linear},
                                             {"cubic", Interpolation::Cubic}});
}

// Also Resize of opset 10.
Value upsample(OnnxNode& node) {
  const Value x = node.input(0);
  Value scales = node.optional_input(1);
  if (!scales) {
    const std::vector<double> stated =
        node.has("width_scale")
            ? std::vector<double>{1, 1, node.real("height_scale"), node.real("width_scale")}
            : node.reals("scales");
    scales = constant(node.graph(), Tensor::from_doubles(DType::F32, {std::ssize(stated)}, stated));
  }
  return resize_image(x, by_scales(node, axis_range(0, x.rank()), scales),
                      {interpolation(node), Mapping::Asymmetric, Rounding::DownUnlessShrinking});
}

ops::Resampling resampling(OnnxNode& node) {
  const Interpolation kind = interpolation(node);
  return {kind,
          node.option<Mapping>("coordinate_transformation_mode",
                               {{"half_pixel", Mapping::HalfPixel},
                                {"half_pixel_symmetric", Mapping::HalfPixelSymmetric},
                                {"pytorch_half_pixel", Mapping::HalfPixelUnlessSingle},
                                {"tf_half_pixel_for_nn", Mapping::HalfPixelUnshifted},
                                {"align_corners", Mapping::AlignCorners},
                                {"asymmetric", Mapping::Asymmetric},
                                {"tf_crop_and_resize", Mapping::Crop}}),
          node.option<Rounding>("nearest_mode", {{"round_prefer_floor", Rounding::HalfDown},
                                                 {"round_prefer_ceil", Rounding::HalfUp},
                                                 {"floor", Rounding::Down},
                                                 {"ceil", Rounding::Up}}),
          node.real("cubic_coeff_a", -0.75),
          node.flag("exclude_outside"),
          node.flag("antialias") && kind != Interpolation::Nearest,
          node.real("extrapolation_value", 0)};
}

Value resize(OnnxNode& node) {
  if (node.opset() < 11) return upsample(node);
  const Value x = node.input(0);
  const Axes axes =
      node.has("axes") ? to_axes(node.integers("axes"), x.rank()) : axis_range(0, x.rank());
  const ops::Resampling how = resampling(node);
  const std::string policy =
      node.choice("keep_aspect_ratio_policy", {"stretch", "not_larger", "not_smaller"});
  const Value scales = node.optional_input(2);
  if (has_elements(scales) == has_elements(node.optional_input(3)))
    fail("expected either scales or sizes");
  std::vector<ResizedAxis> targets =
      has_elements(scales) ? by_scales(node, axes, scales) : by_sizes(node, axes, policy);
  node.optional_input(1);  // Only a crop reads the region.
  for (size_t i = 0; i < targets.size(); ++i) {
    ResizedAxis& target = targets[i];
    if (how.mapping == Mapping::Crop) {
      const std::vector<Value> region =
          factors(node, node.input(1), 2 * axes.size(), "bounds in roi");
      target.crop_start = region[i];
      target.crop_end = region[axes.size() + i];
    }
    if (!how.antialias) continue;
    target.reach = target.scale ? node.symbols().read(ops::ceil(1 / target.scale))
                                : max(ceil_div(x.size(target.axis), max(target.length, 1)), 1);
  }
  return resize_image(x, targets, how);
}

Value grid_sample(OnnxNode& node) {
  const Value x = node.input(0);
  expect_rank_at_least(x, 3);
  Shape shape = node.input_of_rank(1, x.rank()).shape();
  shape.front() = x.size(0);
  shape.back() = x.rank() - 2;
  const auto kind = node.option<Interpolation>("mode", {{"linear", Interpolation::Linear},
                                                        {"bilinear", Interpolation::Linear},
                                                        {"nearest", Interpolation::Nearest},
                                                        {"cubic", Interpolation::Cubic},
                                                        {"bicubic", Interpolation::Cubic}});
  const auto outside =
      node.option<ops::Outside>("padding_mode", {{"zeros", ops::Outside::Zeros},
                                                 {"border", ops::Outside::Border},
                                                 {"reflection", ops::Outside::Reflection}});
  return ops::to_channels_first(ops::grid_sample(ops::to_channels_last(x), node.shaped(1, shape),
                                                 kind, outside, node.flag("align_corners")));
}

Value affine_grid(OnnxNode& node) {
  const Shape size = node.sizes(1);
  if (size.size() < 3)
    fail("expected batch, channel and spatial sizes, but got {}", to_string(size));
  const Shape spatial(size.begin() + 2, size.end());
  return ops::affine_grid(node.shaped(0, {size[0], spatial.size(), spatial.size() + 1}), spatial,
                          node.flag("align_corners"));
}

Value roi_align(OnnxNode& node) {
  const Value images = node.input_of_rank(2, 1);
  Value boxes = ops::widened(node.shaped(1, {images.size(0), 4})) * node.real("spatial_scale", 1);
  const bool is_centred =
      node.opset() >= 16 && node.choice("coordinate_transformation_mode",
                                        {"half_pixel", "output_half_pixel"}) == "half_pixel";
  if (is_centred) boxes = boxes - 0.5;
  const int64_t samples = node.integer("sampling_ratio", 0);
  return ops::to_channels_first(
      ops::roi_align(ops::to_channels_last(node.input_of_rank(0, 4)),
                     {images, boxes, node.integer("output_height", 1),
                      node.integer("output_width", 1), !is_centred},
                     node.choice("mode", {"avg", "max"}) == "avg" ? Reduction::Sum : Reduction::Max,
                     samples > 0 ? std::optional(samples) : std::nullopt, node.symbols()));
}

Value max_roi_pool(OnnxNode& node) {
  const Value regions = ops::widened(node.shaped(1, {node.input_of_rank(1, 2).size(0), 5}));
  const Dims bins = node.integers("pooled_shape");
  if (bins.size() != 2) fail("expected 2 entries in 'pooled_shape', but got {}", bins.size());
  return ops::to_channels_first(
      ops::roi_max_pool(ops::to_channels_last(node.input_of_rank(0, 4)),
                        {cast(ops::pick(regions, 1, 0), DType::I64),
                         slice(regions, 1, 1, 4) * node.real("spatial_scale", 1), bins[0], bins[1]},
                        node.symbols()));
}

Value crop_and_resize(OnnxNode& node) {
  const Value images = node.input_of_rank(2, 1);
  const Shape lengths = node.sizes(3);
  if (lengths.size() != 2) fail("expected a height and a width, but got {}", to_string(lengths));
  const auto kind = node.option<Interpolation>(
      "mode", {{"bilinear", Interpolation::Linear}, {"nearest", Interpolation::Nearest}});
  return ops::to_channels_first(ops::crop_and_resize(
      ops::to_channels_last(node.input_of_rank(0, 4)), images, node.shaped(1, {images.size(0), 4}),
      lengths, kind, node.real("extrapolation_value", 0)));
}

}  // namespace

Operators resampling_operators() {
  return {
      {"AffineGrid", affine_grid},
      {"GridSample", grid_sample},
      {"MaxRoiPool", max_roi_pool},
      {"Resize", resize},
      {"RoiAlign", roi_align},
      {"Upsample", upsample},
      {"com.microsoft.CropAndResize", crop_and_resize},
      {"com.microsoft.GridSample", grid_sample},
  };
}

}  // namespace gw::onnx
