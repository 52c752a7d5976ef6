// Prints the text form.
#include <fmt/format.h>

#include <algorithm>
#include <set>

#include "base/overloaded.h"
#include "graph/text.h"
#include "graph/text_scanner.h"

namespace gw {
namespace {

// Inputs keep their names. Then outputs choose, and then each source node's last value.
std::vector<std::string> choose_names(const Graph& graph) {
  std::vector<std::string> names(graph.values().size());
  std::set<std::string> taken;
  const auto offer = [&](Value value, const std::string& name) {
    if (names[value.id()].empty() && taken.insert(name).second) names[value.id()] = name_text(name);
  };
  for (const Value input : graph.inputs()) offer(input, input.as<Input>()->name);
  for (const Output& output : graph.outputs()) offer(output.value, output.name);
  for (size_t id = names.size(); id-- > 0;) {
    const Value value = graph.values()[id];
    if (!value.sources().empty()) offer(value, value.sources().front());
  }
  for (const Value value : graph.values()) {
    for (std::string name = fmt::format("v{}", value.id()); names[value.id()].empty();
         name += '_') {
      offer(value, name);
    }
  }
  return names;
}

std::string element_text(const Tensor& tensor, int64_t index) {
  if (tensor.dtype() == DType::F64) return fmt::to_string(tensor.double_at(index));
  if (is_float(tensor.dtype())) return fmt::to_string(static_cast<float>(tensor.double_at(index)));
  if (tensor.dtype() == DType::U64) return fmt::to_string(tensor.elements<uint64_t>()[index]);
  return fmt::to_string(tensor.integer_at(index));
}

template <typename Range>
std::string list_text(const Range& items) {
  return fmt::format("[{}]", fmt::join(items, ", "));
}

std::string elements_text(const Tensor& tensor, int64_t most_elements) {
  if (tensor.count() > most_elements) return "...";
  if (tensor.count() == 1) return element_text(tensor, 0);
  std::vector<std::string> elements(tensor.count());
  for (int64_t i = 0; i < tensor.count(); ++i) elements[i] = element_text(tensor, i);
  return list_text(elements);
}

// ` key=[...]`, unless every entry is the default.
std::string option_text(std::string_view key, const Shape& entries, int64_t usual) {
  if (entries == Shape(entries.size(), usual)) return "";
  return fmt::format(" {}={}", key, to_string(entries));
}

std::string options_text(const Geometry& geometry) {
  return option_text("strides", to_shape(geometry.strides), 1) +
         option_text("dilations", to_shape(geometry.dilations), 1) +
         option_text("before", geometry.before, 0) + option_text("after", geometry.after, 0);
}

std::string control_text(const Control& control) {
  std::vector<std::string> results;
  results.reserve(control.results.size());
  for (const Type& type : control.results) results.push_back(to_string(type));
  Shape defined;
  for (const std::string& symbol : control.defines) defined.push_back(Size::symbol(symbol));
  return " results=" + list_text(results) + option_text("defines", defined, 0);
}

std::string body_text(const Graph& body, int64_t most_elements) {
  std::string text = "{\n";
  for (const char letter : to_text(body, most_elements)) {
    if (text.back() == '\n') text += "  ";
    text += letter;
  }
  return text + "}\n";
}

// What follows the operands.
std::string attributes_text(Value value, int64_t most_elements) {
  const auto text = Overloaded{
      [](const Input& op) { return " " + to_string(op.type); },
      [&](const Constant& op) {
        return " " + to_string(value.type()) + " " + elements_text(op.tensor, most_elements);
      },
      [](const Iota& op) { return " " + to_string(op.length); },
      [](const SizeOf& op) { return " " + to_string(op.size); },
      [](const Pointwise& op) {
        return op.fn == Fn::Cast ? fmt::format(" {}", to_string(op.cast_to)) : std::string();
      },
      [](const Reshape& op) { return " " + to_string(op.shape); },
      [](const Transpose& op) { return " " + list_text(op.perm); },
      [](const Broadcast& op) { return " " + to_string(op.shape); },
      [](const Slice& op) {
        return " " + to_string(op.starts) + " " + to_string(op.shape) +
               option_text("steps", to_shape(op.steps), 1);
      },
      [](const Pad& op) { return " " + to_string(op.before) + " " + to_string(op.after); },
      [](const Concat& op) { return fmt::format(" axis={}", op.axis); },
      [](const Gather& op) { return fmt::format(" axis={}", op.axis); },
      [](const Reduce& op) { return " " + list_text(op.axes); },
      [](const Window& op) {
        return " " + list_text(op.geometry.window) + options_text(op.geometry);
      },
      [](const MatMul& /*op*/) { return std::string(); },
      [](const Scatter& op) {
        return fmt::format(" axis={}", op.axis) +
               (op.reduction ? fmt::format(" reduction={}", to_string(*op.reduction)) : "") +
               (op.in_place ? " in_place=1" : "");
      },
      [](const Scan& op) { return fmt::format(" axis={}", op.axis); },
      [&](const Sort& op) {
        return std::string(op.descending ? " descending=1" : "") +
               (op.count == value.operand(0).size(-1) ? "" : " count=" + to_string(op.count));
      },
      [](const Suppress& op) { return " defines=" + name_text(op.symbol); },
      [](const Fourier& op) {
        return std::string(op.inverse ? " inverse=1" : "") + (op.onesided ? " onesided=1" : "");
      },
      [](const ReadSize& op) { return " " + name_text(op.symbol); },
      [](const If& op) { return control_text(op); },
      [](const Loop& op) {
        return fmt::format(" carried={}", op.carried) +
               (op.joined > 0 ? fmt::format(" joined={}", op.joined) : "") + control_text(op);
      },
      [](const Part& op) { return fmt::format(" {}", op.index); },
      [](const Conv& op) {
        return options_text(op.geometry) +
               (op.groups == 1 ? "" : fmt::format(" groups={}", op.groups)) +
               (op.fill == 0 ? "" : fmt::format(" fill={}", op.fill));
      }};
  return std::visit(text, value.op());
}

std::string requirement_text(const Requirement& requirement) {
  return fmt::format("require {} {} {} {}\n", to_string(requirement.lhs),
                     relation_names[static_cast<size_t>(requirement.kind)],
                     to_string(requirement.rhs), quoted_text(requirement.context));
}

}  // namespace

std::string to_text(const Graph& graph, int64_t most_elements) {
  std::string text;
  for (const auto& [key, entry] : graph.metadata) {
    text += fmt::format("metadata {} {}\n", quoted_text(key), quoted_text(entry));
  }
  // These come first, so that the nodes which imply them don't replace their contexts.
  for (const Requirement& requirement : graph.requirements()) text += requirement_text(requirement);

  const std::vector<std::string> names = choose_names(graph);
  for (const Value value : graph.values()) {
    if (const Control* control = control_of(value.op())) {
      for (const auto& body : control->bodies) text += body_text(*body, most_elements);
    }
    text += fmt::format("{} = {}", names[value.id()], op_name(value.op()));
    if (const auto* op = value.as<Reduce>()) text += fmt::format(" {}", to_string(op->reduction));
    if (const auto* op = value.as<Window>()) text += fmt::format(" {}", to_string(op->reduction));
    if (const auto* op = value.as<Scan>()) text += fmt::format(" {}", to_string(op->reduction));
    for (const Value operand : value.operands()) text += " " + names[operand.id()];
    text += attributes_text(value, most_elements);
    if (const auto type = operand_type_of(value.op()))
      text += fmt::format(" operands={}", to_string(*type));
    if (const auto* op = value.as<MatMul>(); op && op->accepted_type)
      text += fmt::format(" accepts={}", to_string(*op->accepted_type));
    text += "\n";
  }

  std::vector<std::string> returned;
  for (const Output& output : graph.outputs()) {
    const std::string& name = names[output.value.id()];
    const std::string wanted = name_text(output.name);
    returned.push_back(name == wanted ? name : fmt::format("{} as {}", name, wanted));
  }
  if (!returned.empty()) text += fmt::format("return {}\n", fmt::join(returned, ", "));
  return text;
}

}  // namespace gw
