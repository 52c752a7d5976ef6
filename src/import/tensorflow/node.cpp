#include "import/tensorflow/node.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <utility>

#include "base/error.h"

namespace gw::tensorflow {
namespace {

// On whichever operator, these repeat what the inputs show, or only choose among TensorFlow's own
// kernels.
constexpr auto hints = std::to_array<std::string_view>(
    {"N", "T", "grad_a", "grad_b", "grad_x", "grad_y", "use_cudnn_on_gpu", "validate_indices"});

}  // namespace

TfNode::TfNode(const SourceNode& source, std::vector<Operand> inputs, Graph& graph,
               KnownValues& known, ops::Symbols& symbols, Guesses& guesses)
    : source_(source),
      inputs_(std::move(inputs)),
      graph_(graph),
      known_(known),
      symbols_(symbols),
      guesses_(guesses) {}

Value TfNode::input(size_t position) {
  if (position >= inputs_.size()) fail("input {} is missing", position);
  read_inputs_.insert(position);
  return inputs_[position].value;
}

std::vector<Value> TfNode::all_inputs() {
  std::vector<Value> values = {input(0)};
  while (values.size() < inputs_.size()) values.push_back(input(values.size()));
  return values;
}

Value TfNode::scalar_input(size_t position) {
  const Value value = input(position);
  if (value.count() != 1) {
    fail("expected one element in '{}', but it is {}", inputs_[position].name,
         to_string(value.type()));
  }
  return reshape(value, {});
}

Shape TfNode::sizes(size_t position) {
  const Value value = input(position);
  if (!is_integer(value.dtype())) {
    fail("expected integers in '{}', but it is {}", inputs_[position].name,
         to_string(value.type()));
  }
  std::optional<Shape> sizes = known_.sizes(value);
  if (!sizes) refuse_varying(position, "constants and integer arithmetic on sizes");
  return std::move(*sizes);
}

Shape TfNode::sizes(size_t position, size_t count) {
  Shape list = sizes(position);
  if (list.size() != count) {
    fail("expected {} element{} in '{}', but got {}", count, count == 1 ? "" : "s",
         inputs_[position].name, to_string(list));
  }
  return list;
}

Dims TfNode::constants(size_t position) {
  const Shape list = sizes(position);
  if (!is_static(list)) refuse_varying(position, "constants");
  return static_dims(list);
}

int TfNode::axis_input(size_t position, int rank) {
  scalar_input(position);
  return to_axis(constants(position).front(), rank);
}

template <typename Kind>
Kind TfNode::get(std::string_view attribute, std::optional<Kind> fallback, std::string_view kind) {
  read_attributes_.emplace(attribute);
  if (const Kind* value = source_.find<Kind>(attribute)) return *value;
  if (has(attribute)) fail("the attribute '{}' must be {}", attribute, kind);
  if (!fallback) fail("the attribute '{}' is missing", attribute);
  return std::move(*fallback);
}

int64_t TfNode::integer(std::string_view attribute, std::optional<int64_t> fallback) {
  return get(attribute, fallback, "an integer");
}

double TfNode::real(std::string_view attribute, double fallback) {
  return get<double>(attribute, fallback, "a float");
}

bool TfNode::flag(std::string_view attribute, bool fallback) {
  return get<bool>(attribute, fallback, "a bool");
}

Dims TfNode::integers(std::string_view attribute, std::optional<Dims> fallback) {
  return get(attribute, std::move(fallback), "a list of integers");
}

std::string TfNode::text(std::string_view attribute, std::optional<std::string> fallback) {
  return get(attribute, std::move(fallback), "a string");
}

DType TfNode::dtype(std::string_view attribute, std::optional<DType> fallback) {
  if (fallback && !has(attribute)) return *fallback;
  return to_dtype(get<ElementType>(attribute, std::nullopt, "a type"));
}

StoredTensor TfNode::tensor(std::string_view attribute) {
  return get<StoredTensor>(attribute, std::nullopt, "a tensor");
}

std::string TfNode::choice(std::string_view attribute,
                           std::initializer_list<std::string_view> supported) {
  std::string value = text(attribute, std::string(*supported.begin()));
  if (std::ranges::find(supported, value) == supported.end()) {
    fail("{} = '{}' isn't supported; expected '{}'", attribute, value,
         fmt::join(supported, "' or '"));
  }
  return value;
}

bool TfNode::has_channels_first() {
  return choice("data_format", {"NHWC", "NCHW", "NDHWC", "NCDHW"}).starts_with("NC");
}

void TfNode::refuse_unread() const {
  for (const auto& [name, value] : source_.attributes) {
    // An operator reads the types that it chooses. The rest are those of its inputs.
    if (std::holds_alternative<ElementType>(value) || std::ranges::count(hints, name) != 0)
      continue;
    if (!read_attributes_.contains(name)) fail("the attribute '{}' isn't supported", name);
  }
  for (size_t position = 0; position < inputs_.size(); ++position) {
    if (!read_inputs_.contains(position)) {
      fail("input {} ('{}') isn't supported", position, inputs_[position].name);
    }
  }
}

void TfNode::refuse_varying(size_t position, std::string_view allowed) const {
  fail("'{}' must follow from {}, but it is computed at run time", inputs_[position].name, allowed);
}

}  // namespace gw::tensorflow
