// Parses the text form.
#include <algorithm>
#include <charconv>
#include <cmath>
#include <deque>
#include <random>
#include <utility>

#include "base/error.h"
#include "graph/builder.h"
#include "graph/text.h"
#include "graph/text_scanner.h"

namespace gw {
namespace {

template <typename Number>
Number parse_number(std::string_view text, DType dtype) {
  Number number{};
  const auto [end, error] = std::from_chars(text.begin(), text.end(), number);
  if (error != std::errc() || end != text.end()) {
    fail("'{}' is not a value of type {}", text, to_string(dtype));
  }
  return number;
}

void set_element(Tensor& tensor, int64_t index, std::string_view text) {
  const DType dtype = tensor.dtype();
  if (dtype == DType::F32) {
    tensor.set_double(index, parse_number<float>(text, dtype));
  } else if (is_float(dtype)) {
    tensor.set_double(index, parse_number<double>(text, dtype));
  } else if (dtype == DType::U64) {
    tensor.mutable_elements<uint64_t>()[index] = parse_number<uint64_t>(text, dtype);
  } else {
    const auto number = parse_number<int64_t>(text, dtype);
    tensor.set_integer(index, number);
    if (tensor.integer_at(index) != number) fail("{} doesn't fit {}", text, to_string(dtype));
  }
}

// Floats in [-1, 1), integers in [0, 8), and bools of either value.
void fill_randomly(Tensor& tensor, uint64_t seed) {
  std::mt19937_64 random(seed);
  for (int64_t i = 0; i < tensor.count(); ++i) {
    const auto bits = static_cast<int64_t>(random() >> 40);
    if (is_float(tensor.dtype())) {
      tensor.set_double(i, std::ldexp(static_cast<double>(bits), -23) - 1);
    } else {
      tensor.set_integer(i, bits % (tensor.dtype() == DType::Bool ? 2 : 8));
    }
  }
}

class Parser {
 public:
  Graph graph;
  std::vector<std::shared_ptr<const Graph>> bodies;  // For the next if or loop.

  void parse_line(std::string_view line) {
    in_ = Scanner(line);
    if (in_.at_end()) return;
    if (in_.accept("return")) {
      outputs();
    } else if (in_.accept("require")) {
      requirement();
    } else if (in_.accept("metadata")) {
      const std::string key = in_.name();
      graph.metadata[key] = in_.name();
    } else {
      const std::string name = in_.name();
      if (values_.contains(name)) fail("'{}' is defined twice", name);
      in_.expect("=");
      graph.set_sources({name});
      values_[name] = node(name, in_.name());
    }
    if (!in_.at_end()) in_.unexpected("the end of the line");
  }

 private:
  void outputs() {
    for (bool more = true; more; more = in_.accept(",")) {
      const std::string name = in_.name();
      graph.add_output(in_.accept("as") ? in_.name() : name, look_up(name));
    }
  }

  void requirement() {
    Size lhs = in_.size();
    const auto* relation = std::ranges::find_if(
        relation_names, [&](std::string_view name) { return in_.accept(name); });
    if (relation == relation_names.end()) in_.unexpected("==, <= or broadcasts_to");
    graph.set_sources({});
    graph.require({static_cast<Requirement::Kind>(relation - relation_names.begin()),
                   std::move(lhs), in_.size(), in_.at_end() ? "" : in_.name()});
  }

  Value node(const std::string& name, const std::string& op) {
    if (op == "input") return graph.add(Input{name, {dtype(), in_.shape()}});
    if (op == "constant") return constant(graph, tensor());
    if (op == "iota") return graph.add(Iota{in_.size()});
    if (op == "size") return graph.add(SizeOf{in_.size()});
    if (op == "cast") {
      const Value source = operand();
      return graph.add(Pointwise{Fn::Cast, dtype()}, {source});
    }
    if (op == "read_size") {
      const Value source = operand();
      return graph.add(ReadSize{in_.name()}, {source});
    }
    if (op == "part") {
      const Value source = operand();
      return part(source, static_cast<int>(in_.integer()));
    }
    if (op == "reduce" || op == "window" || op == "scan") {
      const Reduction kind = reduction();
      const Value source = operand();
      if (op == "scan") return graph.add(Scan{kind, axis()}, {source});
      if (op == "reduce") return graph.add(Reduce{kind, axes()}, {source});
      return graph.add(Window{kind, geometry(in_.integers(), nullptr)}, {source});
    }
    if (const std::optional<Fn> fn = parse_fn(op)) {
      return pointwise(*fn, operands(*fn == Fn::Select ? 1 : 0));
    }
    const std::vector<Value> sources = operands(0);
    if (op == "broadcast" && sources.size() == 1) {
      const Shape shape = in_.shape();
      if (shape.size() > sources[0].rank()) return broadcast_to(sources[0], shape);
      return graph.add(Broadcast{shape}, sources);
    }
    return graph.add(attributes(op, sources.back()), sources);
  }

  Op attributes(const std::string& op, Value last_operand) {
    if (op == "reshape") return Reshape{in_.shape()};
    if (op == "broadcast") return Broadcast{in_.shape()};
    if (op == "transpose") return Transpose{axes()};
    if (op == "pad") return Pad{in_.shape(), in_.shape()};
    if (op == "concat") return Concat{axis()};
    if (op == "gather") return Gather{axis()};
    if (op == "matmul") {
      return MatMul{option("operands") ? std::optional(dtype()) : std::nullopt,
                    option("accepts") ? std::optional(dtype()) : std::nullopt};
    }
    if (op == "scatter")
      return Scatter{axis(), option("reduction") ? std::optional(reduction()) : std::nullopt,
                     flag("in_place")};
    if (op == "sort") {
      const Size whole = last_operand.rank() > 0 ? last_operand.size(-1) : Size(0);
      return Sort{flag("descending"), option("count") ? in_.size() : whole};
    }
    if (op == "suppress") {
      if (!option("defines")) in_.unexpected("defines=");
      return Suppress{in_.name()};
    }
    if (op == "fourier") return Fourier{flag("inverse"), flag("onesided")};
    if (op == "if") return If{control()};
    if (op == "loop") {
      const int carried = option("carried") ? static_cast<int>(in_.integer()) : 0;
      const int joined = option("joined") ? static_cast<int>(in_.integer()) : 0;
      return Loop{control(), carried, joined};
    }
    if (op == "slice") {
      Slice slice{in_.shape(), in_.shape(), {}};
      slice.steps = option("steps") ? in_.integers() : Dims(slice.shape.size(), 1);
      return slice;
    }
    if (op != "conv") fail("there is no op '{}'", op);
    const Shape& weights = last_operand.shape();
    if (weights.size() < 3 || !is_static(weights)) {
      fail("conv needs weights of fixed sizes and rank 3 or more, but got {}", to_string(weights));
    }
    Conv conv;
    conv.geometry = geometry(static_dims({weights.begin(), weights.end() - 2}), &conv);
    return conv;
  }

  bool flag(std::string_view key) { return option(key) && in_.integer() != 0; }

  Control control() {
    Control result{std::exchange(bodies, {}), {}, {}};
    if (option("results")) in_.list([&] { result.results.push_back({dtype(), in_.shape()}); });
    if (option("defines")) in_.list([&] { result.defines.push_back(in_.name()); });
    return result;
  }

  Geometry geometry(const Dims& window, Conv* conv) {
    const size_t rank = window.size();
    Geometry result{window, Dims(rank, 1), Dims(rank, 1), Shape(rank, 0), Shape(rank, 0)};
    while (true) {
      if (option("strides")) {
        result.strides = in_.integers();
      } else if (option("dilations")) {
        result.dilations = in_.integers();
      } else if (option("before")) {
        result.before = in_.shape();
      } else if (option("after")) {
        result.after = in_.shape();
      } else if (conv && option("groups")) {
        conv->groups = in_.integer();
      } else if (conv && option("fill")) {
        conv->fill = static_cast<uint8_t>(in_.integer());
      } else if (conv && option("operands")) {
        conv->operand_type = dtype();
      } else {
        return result;
      }
    }
  }

  Tensor tensor() {
    const Type type{dtype(), in_.shape()};
    if (!is_static(type.shape)) fail("a constant needs fixed sizes, but got {}", to_string(type));
    Tensor result(type.dtype, static_dims(type.shape));
    if (in_.accept("random")) {
      fill_randomly(result, in_.integer());
    } else if (in_.at_literal()) {
      const std::string text = in_.literal();
      for (int64_t i = 0; i < result.count(); ++i) set_element(result, i, text);
    } else {
      std::vector<std::string> texts;
      in_.list([&] { texts.push_back(in_.literal()); });
      if (texts.size() != result.count()) {
        fail("{} needs {} values, but got {}", to_string(type), result.count(), texts.size());
      }
      for (int64_t i = 0; i < result.count(); ++i) set_element(result, i, texts[i]);
    }
    return result;
  }

  // Literals take the type of the named operands from `first_typed` on, or f32 if there are none.
  std::vector<Value> operands(size_t first_typed) {
    std::vector<Value> values;
    std::map<size_t, std::string> literals;
    DType literal_type = DType::F32;
    if (!in_.at_operand()) in_.unexpected("an operand");
    while (in_.at_operand()) {
      if (in_.at_literal()) {
        literals[values.size()] = in_.literal();
        values.emplace_back();
      } else {
        values.push_back(operand());
        if (values.size() > first_typed) literal_type = values.back().dtype();
      }
    }
    for (const auto& [position, text] : literals) {
      Tensor number(position < first_typed ? DType::Bool : literal_type, {});
      set_element(number, 0, text);
      values[position] = constant(graph, number);
    }
    return values;
  }

  Value operand() { return look_up(in_.name()); }

  Value look_up(const std::string& name) const {
    const auto found = values_.find(name);
    if (found == values_.end()) fail("'{}' is not defined", name);
    return found->second;
  }

  DType dtype() {
    const std::string name = in_.name();
    if (const std::optional<DType> type = parse_dtype(name)) return *type;
    fail("there is no element type '{}'", name);
  }

  Reduction reduction() {
    for (const auto kind : {Reduction::Sum, Reduction::Product, Reduction::Max, Reduction::Min}) {
      if (in_.accept(to_string(kind))) return kind;
    }
    in_.unexpected("sum, product, max or min");
  }

  bool option(std::string_view key) {
    if (!in_.accept(key)) return false;
    in_.expect("=");
    return true;
  }

  int axis() { return option("axis") ? static_cast<int>(in_.integer()) : 0; }

  Axes axes() {
    const Dims numbers = in_.integers();
    return {numbers.begin(), numbers.end()};
  }

  Scanner in_{""};
  std::map<std::string, Value> values_;
};

}  // namespace

Graph parse_graph(std::string_view text) {
  std::deque<Parser> scopes(1);
  for (int number = 1; !text.empty(); ++number) {
    const std::string_view line = text.substr(0, text.find('\n'));
    text.remove_prefix(std::min(line.size() + 1, text.size()));
    try {
      if (Scanner(line).accept("{")) {
        scopes.emplace_back();
      } else if (scopes.size() > 1 && Scanner(line).accept("}")) {
        auto body = std::make_shared<const Graph>(std::move(scopes.back().graph));
        scopes.pop_back();
        scopes.back().bodies.push_back(std::move(body));
      } else {
        scopes.back().parse_line(line);
      }
    } catch (const Error& error) {
      fail("line {}: {}", number, error.what());
    }
  }
  if (scopes.size() > 1) fail("a body isn't closed");
  scopes[0].graph.set_sources({});
  return std::move(scopes[0].graph);
}

}  // namespace gw
