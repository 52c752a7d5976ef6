#include "import/onnx/old_opsets.h"

#include <algorithm>
#include <cctype>
#include <utility>

#include "base/error.h"
#include "import/common/views.h"
#include "ops/activations.h"
#include "ops/elementary.h"
#include "ops/indexing.h"
#include "ops/statistics.h"

namespace gw::onnx {
namespace {

// The type is named as in the file format, such as "FLOAT".
Value cast_by_name(OnnxNode& node) {
  std::string name = node.text("to");
  for (char& letter : name) letter = static_cast<char>(std::tolower(static_cast<uint8_t>(letter)));
  const auto dtype = parse_dtype(name == "float" ? "float32" : name == "double" ? "float64" : name);
  if (!dtype) fail_unsupported("{} elements aren't supported", name);
  return cast(node.input(0), *dtype);
}

Value concat_channels(OnnxNode& node) {
  return concat(node.all_inputs(), node.axis(node.input(0).rank(), 1));
}

Value mean_variance_norm(OnnxNode& node) {
  const Value x = node.input(0);
  expect_rank_at_least(x, 2);
  Axes axes = axis_range(node.flag("across_channels") ? 1 : 2, x.rank());
  axes.push_back(0);
  if (!node.flag("normalize_variance", true)) return x - ops::mean(x, axes);
  return cast(ops::standardise(x, axes, 0).value, x.dtype());
}

// A vector of slopes has one for each channel.
Value parametric_relu(OnnxNode& node) {
  const Value x = node.input(0);
  Value slope = node.input(1);
  if (slope.rank() == 1 && x.rank() > 1) slope = ops::along_axis(slope, 1, x.rank());
  return ops::leaky_relu(x, broadcast_to(slope, x.shape()));
}

Value reshape_by_attribute(OnnxNode& node) {
  const Value x = node.input(0);
  Shape shape = to_shape(node.integers("shape"));
  for (int axis = 0; axis < std::min<int64_t>(x.rank(), std::ssize(shape)); ++axis) {
    if (shape[axis] == 0) shape[axis] = x.size(axis);
  }
  return reshape_open(x, shape);
}

Value selu(OnnxNode& node) {
  return ops::elu(node.input(0), node.real("alpha", 1.6732)) * node.real("gamma", 1.0507);
}

Value tile_one_axis(OnnxNode& node) {
  const Value x = node.input(0);
  Shape repeats(x.rank(), 1);
  repeats[to_axis(node.whole_number(2), x.rank())] = node.size(1);
  return ops::tile(x, repeats);
}

struct OldForm {
  std::string_view type;
  int64_t until;  // The opset that replaced it.
  Value (*translate)(OnnxNode&);
};

constexpr OldForm old_forms[] = {
    {"Cast", 6, cast_by_name},
    {"Concat", 4, concat_channels},
    {"MeanVarianceNormalization", 9, mean_variance_norm},
    {"PRelu", 7, parametric_relu},
    {"Reshape", 5, reshape_by_attribute},
    {"Selu", 6, selu},
    {"Tile", 6, tile_one_axis},
};

// Attributes that opset 7 or an earlier one dropped. They guided the first engines' use of memory,
// or said what a node's inputs and outputs say too.
constexpr std::string_view dropped_attributes[] = {"broadcast", "consumed_inputs", "is_test",
                                                   "output_sequence"};

}  // namespace

void add_old_forms(Operators& table) {
  for (const OldForm& form : old_forms) {
    Operator& entry = table.at(form.type);
    entry = [form, current = std::move(entry)](OnnxNode& node) {
      return node.opset() < form.until ? form.translate(node) : current(node);
    };
  }
  for (auto& [type, entry] : table) {
    entry = [current = std::move(entry)](OnnxNode& node) {
      if (node.opset() < 7) {
        for (const std::string_view attribute : dropped_attributes) node.ignore(attribute);
      }
      return current(node);
    };
  }
}

}  // namespace gw::onnx
