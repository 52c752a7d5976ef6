#include "import/onnx/node.h"

#include <fmt/format.h>

#include <algorithm>
#include <utility>

#include "base/error.h"
#include "base/random_key.h"
#include "import/common/options.h"
#include "ops/elementary.h"
#include "ops/indexing.h"

namespace gw::onnx {
namespace {

// Longer lists are data, and no sizes.
constexpr int64_t longest_list = 1024;

// The names of the graph's inputs whose elements a value follows from.
std::vector<std::string> inputs_behind(Value value) {
  std::set<Value> seen;
  std::vector<std::string> names;
  for (std::vector<Value> pending{value}; !pending.empty();) {
    const Value next = pending.back();
    pending.pop_back();
    if (!seen.insert(next).second) continue;
    const auto* input = next.as<Input>();
    if (input && input->name == random_key_name) return {};  // No values would fix it.
    if (input) names.push_back(input->name);
    pending.insert(pending.end(), next.operands().begin(), next.operands().end());
  }
  return names;
}

}  // namespace

OnnxNode::OnnxNode(const SourceNode& source, Data inputs, Scope& scope)
    : source_(source), inputs_(std::move(inputs)), scope_(scope) {}

Value OnnxNode::input(size_t position) {
  const Value value = optional_input(position);
  if (!value) fail("input {} is missing", position);
  return value;
}

Value OnnxNode::optional_input(size_t position) {
  const Datum found = datum(position);
  return found ? tensor_of(found, fmt::format("'{}'", source_.inputs[position])) : Value();
}

std::vector<Value> OnnxNode::all_inputs() {
  std::vector<Value> values = {input(0)};
  while (values.size() < inputs_.size()) values.push_back(input(values.size()));
  return values;
}

Value OnnxNode::input_of_rank(size_t position, int rank) {
  const Value value = input(position);
  if (value.rank() != rank) {
    fail("expected '{}' to have rank {}, but it is {}", source_.inputs[position], rank,
         to_string(value.type()));
  }
  return value;
}

Value OnnxNode::shaped(size_t position, const Shape& shape) {
  const Value value = input(position);
  const auto can_be = [](const Size& lhs, const Size& rhs) {
    return lhs == rhs || !(lhs - rhs).is_constant();
  };
  if (!std::ranges::equal(value.shape(), shape, can_be)) {
    fail("expected '{}' to have the shape {}, but it is {}", source_.inputs[position],
         to_string(shape), to_string(value.type()));
  }
  for (int axis = 0; axis < value.rank(); ++axis) {
    graph().require({Requirement::Kind::Equal, value.size(axis), shape[axis]});
  }
  return reshape(value, shape);
}

Value OnnxNode::scalar(size_t position) {
  input(position);
  return optional_scalar(position);
}

Value OnnxNode::optional_scalar(size_t position) {
  const Value value = optional_input(position);
  if (!value) return value;
  if (value.count().is_constant() && value.count() != 1) {
    fail("expected one element in '{}', but it is {}", source_.inputs[position],
         to_string(value.type()));
  }
  return reshape(value, {});
}

Datum OnnxNode::datum(size_t position) {
  read_inputs_.insert(position);
  return position < inputs_.size() ? inputs_[position] : Datum();
}

Data OnnxNode::data_from(size_t first) {
  Data data;
  for (size_t position = first; position < inputs_.size(); ++position)
    data.push_back(datum(position));
  return data;
}

Sequence OnnxNode::sequence(size_t position) {
  Datum found = datum(position);
  if (!found.sequence) fail("input {} must be a sequence", position);
  return std::move(*found.sequence);
}

bool OnnxNode::has_only_constants() {
  const auto is_known = [&](const Datum& found) {
    return !found || (found.tensor && known().sizes(found.tensor)) ||
           (found.tensor && known().tensor(found.tensor));
  };
  return std::ranges::all_of(inputs_, is_known) &&
         std::ranges::all_of(source_.captures, [&](const std::string& name) {
           return is_known(scope_.lookup(name));
         });
}

Value OnnxNode::with_fixed_last_axis(Value list) {
  if (list.rank() == 0 || list.size(-1).is_constant()) return list;
  // Lists mostly have one or two entries for each axis of the first input.
  const int64_t rank = inputs_[0].tensor ? inputs_[0].tensor.rank() : 1;
  Dims candidates{rank};
  for (const int64_t length : Dims{2 * rank, 2, 1, 3, 4, 5, 6, 0}) {
    if (std::ranges::count(candidates, length) == 0) candidates.push_back(length);
  }
  const int64_t length = guesses().answer(
      graph(), {fmt::format("list {}", lists_++), list.size(-1), candidates, [](int64_t entries) {
                  return fmt::format("a list of sizes or indices has {} entries", entries);
                }});
  return slice(list, list.rank() - 1, 0, length);
}

std::vector<Value> OnnxNode::elements(Value list) {
  list = with_fixed_last_axis(list);
  if (!list.count().is_constant() || list.count().constant() > longest_list) {
    fail("expected a short list of a fixed length, but got {}", to_string(list.type()));
  }
  std::vector<Value> values;
  if (list.is(Fn::Cast)) {
    for (const Value value : elements(list.operand(0))) values.push_back(cast(value, list.dtype()));
  } else if (list.as<Concat>() && list.rank() == 1) {
    for (const Value part : list.operands())
      std::ranges::copy(elements(part), std::back_inserter(values));
  } else {
    const Value flat = reshape(list, {list.count()});
    for (int64_t i = 0; i < flat.size(0).constant(); ++i) values.push_back(ops::pick(flat, 0, i));
  }
  return values;
}

Size OnnxNode::size(size_t position) { return symbols().read(scalar(position)); }

Shape OnnxNode::sizes(size_t position) {
  const Value list = integer_input(position);
  if (std::optional<Shape> all = known().sizes(list)) return std::move(*all);
  Shape sizes;
  for (const Value element : elements(list)) sizes.push_back(symbols().read(element));
  return sizes;
}

// A symbol is never negative, so each is the difference of two.
Shape OnnxNode::signed_sizes(size_t position) {
  Shape sizes;
  for (const Value element : elements(cast(integer_input(position), DType::I64))) {
    if (const std::optional<Shape> size = known().sizes(element)) {
      sizes.push_back(size->front());
      continue;
    }
    const Size above = symbols().read(ops::maximum(element, 0));
    sizes.push_back(above - symbols().read(ops::maximum(-element, 0)));
  }
  return sizes;
}

double OnnxNode::number(size_t position) {
  scalar(position);
  return constant_input(position).double_at(0);
}

int64_t OnnxNode::whole_number(size_t position) {
  scalar(position);
  return constant_input(position).integer_at(0);
}

std::optional<Shape> OnnxNode::sizes(size_t position, std::string_view attribute) {
  if (has(attribute)) return to_shape(integers(attribute));
  return optional_input(position) ? std::optional(sizes(position)) : std::nullopt;
}

std::optional<Dims> OnnxNode::integers(size_t position, std::string_view attribute) {
  if (has(attribute)) return integers(attribute);
  if (!optional_input(position)) return std::nullopt;
  if (integer_input(position).count() == 0) return Dims();
  const Tensor list = constant_input(position);
  Dims entries;
  for (int64_t i = 0; i < list.count(); ++i) entries.push_back(list.integer_at(i));
  return entries;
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

std::string OnnxNode::text(std::string_view attribute) {
  return get<std::string>(attribute, std::nullopt, "a string");
}

std::vector<std::string> OnnxNode::texts(std::string_view attribute,
                                         std::vector<std::string> fallback) {
  return get(attribute, std::optional(std::move(fallback)), "a list of strings");
}

Data OnnxNode::subgraph(std::string_view attribute, const Data& arguments, ops::Body* body,
                        Value trip) {
  return scope_.translate_inner(source_, *get<Subgraph>(attribute, std::nullopt, "a graph"),
                                arguments, body, trip);
}

Tensor OnnxNode::tensor(std::string_view attribute) {
  return get<StoredTensor>(attribute, std::nullopt, "a tensor").load();
}

bool OnnxNode::flag(std::string_view attribute, bool fallback) {
  return integer(attribute, fallback ? 1 : 0) != 0;
}

std::string OnnxNode::choice(std::string_view attribute,
                             const std::vector<std::string_view>& supported) {
  auto value = get<std::string>(attribute, std::string(*supported.begin()), "a string");
  if (std::ranges::find(supported, value) == supported.end()) {
    fail_unsupported("{} = '{}' isn't supported; expected '{}'", attribute, value,
                     fmt::join(supported, "' or '"));
  }
  return value;
}

int OnnxNode::axis(int rank, std::optional<int64_t> fallback) {
  return to_axis(integer("axis", fallback), rank);
}

void OnnxNode::expect_default(std::string_view attribute, int64_t value) {
  const int64_t found = integer(attribute, value);
  if (found != value)
    fail_unsupported("{} = {} isn't supported; expected {}", attribute, found, value);
}

void OnnxNode::refuse_unread() const {
  for (const auto& [name, value] : source_.attributes) {
    if (!read_attributes_.contains(name))
      fail_unsupported("the attribute '{}' isn't supported", name);
  }
  for (size_t position = 0; position < inputs_.size(); ++position) {
    if (inputs_[position] && !read_inputs_.contains(position)) {
      fail_unsupported("input {} ('{}') isn't supported", position, source_.inputs[position]);
    }
  }
}

Value OnnxNode::integer_input(size_t position) {
  const Value value = input(position);
  if (!is_integer(value.dtype())) {
    fail("expected integers in '{}', but it is {}", source_.inputs[position],
         to_string(value.type()));
  }
  return value;
}

Tensor OnnxNode::constant_input(size_t position) {
  const Value value = input(position);
  if (std::optional<Tensor> elements = known().tensor(value)) return std::move(*elements);
  const std::vector<std::string> inputs =
      scope_.is_outermost() ? inputs_behind(value) : std::vector<std::string>();
  const std::string message = fmt::format(
      "'{}' must follow from constants, but it is computed at run time", source_.inputs[position]);
  if (inputs.empty()) throw Unsupported(message);
  throw ValuesNeeded(fmt::format("{} from the input '{}'", message, fmt::join(inputs, "' and '")),
                     inputs);
}

DType to_dtype(int64_t number) {
  const std::string name = element_type_name(number);
  const std::optional<DType> dtype = parse_dtype(name);
  if (!dtype) fail_unsupported("{} elements aren't supported", name);
  return *dtype;
}

}  // namespace gw::onnx
