#include "import/onnx/node.h"

#include <fmt/format.h>

#include <algorithm>
#include <utility>

#include "base/error.h"

namespace gw::onnx {

OnnxNode::OnnxNode(const SourceNode& source, int64_t opset, std::vector<Value> inputs, Graph& graph,
                   KnownValues& known)
    : source_(source), opset_(opset), inputs_(std::move(inputs)), graph_(graph), known_(known) {}

Value OnnxNode::input(size_t position) {
  const Value value = optional_input(position);
  if (!value) fail("input {} is missing", position);
  return value;
}

Value OnnxNode::optional_input(size_t position) {
  read_inputs_.insert(position);
  return position < inputs_.size() ? inputs_[position] : Value();
}

std::vector<Value> OnnxNode::all_inputs() {
  std::vector<Value> values = {input(0)};
  while (values.size() < inputs_.size()) values.push_back(input(values.size()));
  return values;
}

Value OnnxNode::optional_scalar(size_t position) {
  const Value value = optional_input(position);
  if (!value) return value;
  if (value.count() != 1) {
    fail("expected one element in '{}', but it is {}", source_.inputs[position],
         to_string(value.type()));
  }
  return reshape(value, {});
}

Shape OnnxNode::sizes(size_t position) {
  const Value value = input(position);
  if (!is_integer(value.dtype())) {
    fail("expected integers in '{}', but it is {}", source_.inputs[position],
         to_string(value.type()));
  }
  std::optional<Shape> sizes = known_.sizes(value);
  if (!sizes) refuse_varying(position, "constants and integer arithmetic on sizes");
  return std::move(*sizes);
}

double OnnxNode::number(size_t position) {
  input(position);
  const std::optional<Tensor> element = known_.tensor(optional_scalar(position));
  if (!element) refuse_varying(position, "constants");
  return element->double_at(0);
}

std::optional<Shape> OnnxNode::sizes(size_t position, std::string_view attribute) {
  if (has(attribute)) return to_shape(integers(attribute));
  return optional_input(position) ? std::optional(sizes(position)) : std::nullopt;
}

std::optional<Dims> OnnxNode::integers(size_t position, std::string_view attribute) {
  const std::optional<Shape> list = sizes(position, attribute);
  if (!list) return std::nullopt;
  if (!is_static(*list)) refuse_varying(position, "constants");
  return static_dims(*list);
}

template <typename Kind>
Kind OnnxNode::get(std::string_view attribute, std::optional<Kind> fallback,
                   std::string_view kind) {
  read_attributes_.emplace(attribute);
  const auto found = source_.attributes.find(attribute);
  if (found == source_.attributes.end()) {
    if (!fallback) fail("the attribute '{}' is missing", attribute);
    return std::move(*fallback);
  }
  const Kind* value = std::get_if<Kind>(&found->second);
  if (!value) fail("the attribute '{}' must be {}", attribute, kind);
  return *value;
}

int64_t OnnxNode::integer(std::string_view attribute, std::optional<int64_t> fallback) {
  return get(attribute, fallback, "an integer");
}

double OnnxNode::real(std::string_view attribute, std::optional<double> fallback) {
  return get(attribute, fallback, "a float");
}

Dims OnnxNode::integers(std::string_view attribute, std::optional<Dims> fallback) {
  return get(attribute, std::move(fallback), "a list of integers");
}

std::vector<double> OnnxNode::reals(std::string_view attribute) {
  return get<std::vector<double>>(attribute, std::nullopt, "a list of floats");
}

Tensor OnnxNode::tensor(std::string_view attribute) {
  return get<StoredTensor>(attribute, std::nullopt, "a tensor").load();
}

bool OnnxNode::flag(std::string_view attribute, bool fallback) {
  return integer(attribute, fallback ? 1 : 0) != 0;
}

std::string OnnxNode::choice(std::string_view attribute,
                             std::initializer_list<std::string_view> supported) {
  auto value = get<std::string>(attribute, std::string(*supported.begin()), "a string");
  if (std::ranges::find(supported, value) == supported.end()) {
    fail("{} = '{}' isn't supported; expected '{}'", attribute, value,
         fmt::join(supported, "' or '"));
  }
  return value;
}

int OnnxNode::axis(int rank, std::optional<int64_t> fallback) {
  return to_axis(integer("axis", fallback), rank);
}

void OnnxNode::expect_default(std::string_view attribute, int64_t value) {
  const int64_t found = integer(attribute, value);
  if (found != value) fail("{} = {} isn't supported; expected {}", attribute, found, value);
}

void OnnxNode::refuse_unread() const {
  for (const auto& [name, value] : source_.attributes) {
    if (!read_attributes_.contains(name)) fail("the attribute '{}' isn't supported", name);
  }
  for (size_t position = 0; position < inputs_.size(); ++position) {
    if (inputs_[position] && !read_inputs_.contains(position)) {
      fail("input {} ('{}') isn't supported", position, source_.inputs[position]);
    }
  }
}

void OnnxNode::refuse_varying(size_t position, std::string_view allowed) const {
  fail("'{}' must follow from {}, but it is computed at run time", source_.inputs[position],
       allowed);
}

DType to_dtype(int64_t number) {
  const std::string name = element_type_name(number);
  const std::optional<DType> dtype = parse_dtype(name);
  if (!dtype) fail("{} elements aren't supported", name);
  return *dtype;
}

}  // namespace gw::onnx
