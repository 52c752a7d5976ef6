// An ONNX node as its operator sees it. It notes what the operator reads, so that an attribute or
// input that no one asked for is refused and never ignored.
#pragma once

#include <cstdint>
#include <initializer_list>
#include <optional>
#include <set>
#include <string>
#include <string_view>
#include <vector>

#include "graph/builder.h"
#include "import/common/axes.h"
#include "import/common/known_values.h"
#include "import/onnx/model.h"

namespace gw::onnx {

class OnnxNode {
 public:
  // An input that is left out is a null value.
  OnnxNode(const SourceNode& source, int64_t opset, std::vector<Value> inputs, Graph& graph,
           KnownValues& known);

  int64_t opset() const { return opset_; }
  Graph& graph() const { return graph_; }
  KnownValues& known() const { return known_; }
  size_t output_count() const { return source_.outputs.size(); }
  bool has_output(size_t position) const {
    return position < output_count() && !source_.outputs[position].empty();
  }

  Value input(size_t position);
  // Null if the input is left out.
  Value optional_input(size_t position);
  std::vector<Value> all_inputs();
  // The one element of an input, as a scalar. Null if the input is left out.
  Value optional_scalar(size_t position);
  // The elements of an input that depends only on constants and sizes.
  Shape sizes(size_t position);
  // The one element of an input that is constant.
  double number(size_t position);
  // For a list that older opsets give as an attribute, and newer ones as an input.
  std::optional<Shape> sizes(size_t position, std::string_view attribute);
  std::optional<Dims> integers(size_t position, std::string_view attribute);

  bool has(std::string_view attribute) const { return source_.attributes.contains(attribute); }
  // Without a fallback, the attribute must be there.
  int64_t integer(std::string_view attribute, std::optional<int64_t> fallback = {});
  double real(std::string_view attribute, std::optional<double> fallback = {});
  Dims integers(std::string_view attribute, std::optional<Dims> fallback = {});
  std::vector<double> reals(std::string_view attribute);
  Tensor tensor(std::string_view attribute);
  bool flag(std::string_view attribute, bool fallback = false);
  // One of the supported values, of which the first is the default.
  std::string choice(std::string_view attribute, std::initializer_list<std::string_view> supported);
  // The attribute "axis", counted from the front.
  int axis(int rank, std::optional<int64_t> fallback = {});
  // Refuses any other value than the default.
  void expect_default(std::string_view attribute, int64_t value);
  // For an attribute that has no effect on the results that we give.
  void ignore(std::string_view attribute) { read_attributes_.emplace(attribute); }

  void refuse_unread() const;

 private:
  template <typename Kind>
  Kind get(std::string_view attribute, std::optional<Kind> fallback, std::string_view kind);
  [[noreturn]] void refuse_varying(size_t position, std::string_view allowed) const;

  const SourceNode& source_;
  int64_t opset_;
  std::vector<Value> inputs_;
  Graph& graph_;
  KnownValues& known_;
  std::set<size_t> read_inputs_;
  std::set<std::string, std::less<>> read_attributes_;
};

// Throws Error, with ONNX's name for the type, if we don't have it.
DType to_dtype(int64_t number);

}  // namespace gw::onnx
