#include "import/common/inputs.h"

#include <fmt/format.h>

#include <algorithm>
#include <cctype>

#include "base/error.h"
#include "base/random_key.h"

namespace gw {
namespace {

using Ports = std::vector<DeclaredPort>;

std::string quoted_list(const std::vector<std::string>& names) {
  return names.empty() ? "none" : fmt::format("'{}'", fmt::join(names, "', '"));
}

// Exporters also write such things as `?` and `-1`, which say only that a size is open.
bool is_real_name(std::string name) {
  static const std::set<std::string> placeholders{"any",  "dyn",  "dynamic", "n/a",
                                                  "none", "null", "unk",     "unknown"};
  for (char& letter : name) letter = static_cast<char>(std::tolower(static_cast<uint8_t>(letter)));
  const auto is_letter = [](uint8_t byte) { return std::isalpha(byte) != 0 || byte >= 0x80; };
  return std::ranges::any_of(name, is_letter) && !placeholders.contains(name);
}

bool suits(const DeclaredPort& input, const Dims& dims) {
  const auto can_be = [](const Size& size, int64_t dim) {
    return dim >= 0 && (size.as_symbol() || size == dim);
  };
  return std::ranges::equal(input.shape.value_or(to_shape(dims)), dims, can_be);
}

// An axis that the file leaves open.
struct OpenAxis {
  std::string name;
  std::optional<int64_t> value;

  void fix(int64_t size) {
    if (size < 0) fail("the size '{}' can't be {}", name, size);
    if (value && value != size) fail("the size '{}' is set to both {} and {}", name, *value, size);
    value = size;
  }
};

// The open axes, with the values that the options give them.
class FixedSizes {
 public:
  FixedSizes(const Ports& ports, const ImportOptions& options) : ports_(ports) {
    for (const DeclaredPort& input : ports) {
      for (size_t axis = 0; input.shape && axis < input.shape->size(); ++axis) {
        if (const std::string* name = (*input.shape)[axis].as_symbol())
          axes_[{input.name, axis}] = {*name};
      }
    }
    for (const auto& [name, value] : options.dims) fix_named(name, value);
    for (const auto& [name, dims] : options.shapes) fix_shape(name, dims);
    for (const auto& [name, value] : options.values) fix_shape(name, value.dims());
    if (options.batch) fix_batch(*options.batch);
    for (const auto& [place, axis] : axes_) {
      if (axis.value && is_real_name(axis.name)) by_name_[axis.name].insert(*axis.value);
    }
  }

  const OpenAxis& at(const std::string& input, size_t axis) const {
    return axes_.at({input, axis});
  }

  // The value of the fixed axes of this name, if they have just one.
  std::optional<int64_t> implied(const std::string& name) const {
    const auto found = by_name_.find(name);
    if (found == by_name_.end() || found->second.size() != 1) return std::nullopt;
    return *found->second.begin();
  }

 private:
  void fix_named(const std::string& name, int64_t value) {
    const std::vector<std::string> names = size_names(ports_);
    if (std::ranges::count(names, name) == 0)
      fail("there is no size named '{}'; the model has {}", name, quoted_list(names));
    for (auto& [place, axis] : axes_) {
      if (axis.name == name) axis.fix(value);
    }
  }

  void fix_shape(const std::string& name, const Dims& dims) {
    const auto input = std::ranges::find(ports_, name, &DeclaredPort::name);
    if (input == ports_.end()) {
      std::vector<std::string> names;
      for (const DeclaredPort& port : ports_) names.push_back(port.name);
      fail("there is no input named '{}'; the model has {}", name, quoted_list(names));
    }
    if (!suits(*input, dims)) {
      fail("input '{}' has the shape {}, so it can't be set to [{}]", name,
           to_string(input->shape.value_or(to_shape(dims))), fmt::join(dims, ", "));
    }
    for (size_t axis = 0; axis < dims.size(); ++axis) {
      if (const auto open = axes_.find({name, axis}); open != axes_.end())
        open->second.fix(dims[axis]);
    }
  }

  void fix_batch(int64_t batch) {
    bool has_effect = false;
    for (const DeclaredPort& input : ports_) {
      if (!input.shape || input.shape->empty()) continue;
      const Size& first = input.shape->front();
      if (first.as_symbol()) axes_.at({input.name, 0}).fix(batch);
      has_effect = has_effect || first.as_symbol() || first == batch;
    }
    if (!has_effect) fail("can't set the batch to {}: no input has a dynamic first axis", batch);
  }

  const Ports& ports_;
  std::map<std::pair<std::string, size_t>, OpenAxis> axes_;
  std::map<std::string, std::set<int64_t>> by_name_;
};

// Gives each open axis its value or its symbol.
class Opener {
 public:
  Opener(const Ports& ports, const ImportOptions& options)
      : options_(options), fixed_(ports, options) {
    for (const std::string& name : size_names(ports)) taken_.insert(name);
  }

  void add(const DeclaredPort& input, DType dtype) {
    const auto given = options_.shapes.find(input.name);
    Shape shape = given == options_.shapes.end() ? input.shape.value() : to_shape(given->second);
    const auto example = options_.examples.find(input.name);
    const bool has_example = example != options_.examples.end();
    std::vector<std::string>& names = result.axis_names[input.name];
    names.resize(shape.size());
    for (size_t axis = 0; axis < shape.size(); ++axis) {
      if (shape[axis].is_constant()) continue;
      const OpenAxis& open = fixed_.at(input.name, axis);
      if (!open.value) names[axis] = open.name;
      const bool is_shown = has_example && axis < example->second.size();
      shape[axis] = open.value
                        ? *open.value
                        : size_for(input.name, axis,
                                   is_shown ? std::optional(example->second[axis]) : std::nullopt);
    }
    if (has_example && !suits({.shape = shape}, example->second)) {
      fail("input '{}': expected the shape {}, but found [{}]", input.name, to_string(shape),
           fmt::join(example->second, ", "));
    }
    result.inputs.push_back({input.name, {dtype, shape}});
  }

  OpenInputs result;

 private:
  Size size_for(const std::string& input, size_t axis, std::optional<int64_t> example) {
    const std::string& name = fixed_.at(input, axis).name;
    if (const auto value = fixed_.implied(name); value && example.value_or(*value) == *value) {
      result.assumed.push_back(fmt::format("every size named '{}' is {}", name, *value));
      return *value;
    }
    const bool is_real = is_real_name(name);
    const std::string symbol =
        is_real && used_.insert(name).second ? name : name_for_axis(input, axis, taken_);
    result.symbols.push_back(symbol);
    if (example) result.examples[symbol] = *example;
    if (is_real) {
      const auto first = firsts_.try_emplace({name, example}, Size::symbol(symbol)).first;
      result.namesakes[symbol] = first->second;
    }
    return Size::symbol(symbol);
  }

  const ImportOptions& options_;
  FixedSizes fixed_;
  std::set<std::string> taken_;
  std::set<std::string> used_;
  std::map<std::pair<std::string, std::optional<int64_t>>, Size> firsts_;
};

}  // namespace

std::string name_for_axis(const std::string& input, size_t axis, std::set<std::string>& taken) {
  std::string name = fmt::format("{}_dim{}", input, axis);
  while (!taken.insert(name).second) name += '_';
  return name;
}

std::vector<std::string> size_names(const Ports& ports) {
  std::vector<std::string> names;
  std::set<std::string> seen;
  for (const DeclaredPort& input : ports) {
    for (const Size& size : input.shape.value_or(Shape())) {
      const std::string* name = size.as_symbol();
      if (name && seen.insert(*name).second) names.push_back(*name);
    }
  }
  return names;
}

OpenInputs open_inputs(const Ports& ports, const ImportOptions& options) {
  Opener opener(ports, options);
  for (const DeclaredPort& input : ports) {
    if (input.name == random_key_name) fail("the input name '{}' is reserved", input.name);
    const std::optional<DType> dtype = parse_dtype(input.element_type);
    if (!dtype) {
      fail("input '{}' has the type {}, which isn't supported", input.name, input.element_type);
    }
    if (const auto given = options.values.find(input.name); given != options.values.end()) {
      if (given->second.dtype() == *dtype) continue;
      fail("input '{}' has the type {}, but its value is {}", input.name, input.element_type,
           long_name(given->second.dtype()));
    }
    opener.add(input, *dtype);
  }
  return std::move(opener.result);
}

}  // namespace gw
