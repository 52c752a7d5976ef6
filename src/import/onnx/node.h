// An ONNX node as its operator sees it. It notes what the operator reads, so that an attribute or
// input that no one asked for is refused and never ignored.
#pragma once

#include <algorithm>
#include <cstdint>
#include <optional>
#include <set>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "graph/builder.h"
#include "import/common/axes.h"
#include "import/common/known_values.h"
#include "import/onnx/scope.h"

namespace gw::onnx {

class OnnxNode {
 public:
  OnnxNode(const SourceNode& source, Data inputs, Scope& scope);

  int64_t opset() const { return scope_.opset(); }
  Graph& graph() const { return scope_.graph(); }
  KnownValues& known() const { return scope_.known(); }
  ops::Symbols& symbols() const { return scope_.symbols(); }
  Guesses& guesses() const { return scope_.guesses(); }
  bool keeps_caches() const { return scope_.keeps_caches(); }  // See ImportOptions.
  Value random_stream(std::optional<uint64_t> seed) const { return scope_.random_stream(seed); }
  size_t output_count() const { return source_.outputs.size(); }
  bool has_output(size_t position) const {
    return position < output_count() && !source_.outputs[position].empty();
  }

  Value input(size_t position);
  // Null if the input is left out.
  Value optional_input(size_t position);
  std::vector<Value> all_inputs();
  Value input_of_rank(size_t position, int rank);
  // An input that must have these sizes.
  Value shaped(size_t position, const Shape& shape);
  // The one element of an input.
  Value scalar(size_t position);
  Value optional_scalar(size_t position);
  // Inputs that may also be sequences or empty.
  Datum datum(size_t position);
  Data data_from(size_t first);
  Sequence sequence(size_t position);
  // Whether the inputs, and all that subgraphs capture, are known.
  bool has_only_constants();

  // For a list whose length sets a rank. An open length is a guess.
  Value with_fixed_last_axis(Value list);
  // A list's elements as scalars. Those that follow from constants and sizes stay known.
  std::vector<Value> elements(Value list);
  // An input's elements, which are read at run time unless they are known.
  Size size(size_t position);
  Shape sizes(size_t position);
  Shape signed_sizes(size_t position);
  // The one element of an input that is constant.
  double number(size_t position);
  int64_t whole_number(size_t position);
  // For a list that older opsets give as an attribute, and newer ones as an input.
  std::optional<Shape> sizes(size_t position, std::string_view attribute);
  std::optional<Dims> integers(size_t position, std::string_view attribute);

  bool has(std::string_view attribute) const { return source_.attributes.contains(attribute); }
  // Without a fallback, the attribute must be there.
  int64_t integer(std::string_view attribute, std::optional<int64_t> fallback = {});
  double real(std::string_view attribute, std::optional<double> fallback = {});
  Dims integers(std::string_view attribute, std::optional<Dims> fallback = {});
  std::vector<double> reals(std::string_view attribute);
  std::string text(std::string_view attribute);
  std::vector<std::string> texts(std::string_view attribute, std::vector<std::string> fallback);
  Tensor tensor(std::string_view attribute);
  // The results of a subgraph, which is translated into `body` or else in place. An operator that
  // runs it more than once gives each time's number as `trip`, an i64 scalar in that graph.
  Data subgraph(std::string_view attribute, const Data& arguments, ops::Body* body = nullptr,
                Value trip = {});
  bool flag(std::string_view attribute, bool fallback = false);
  // One of the supported values, of which the first is the default.
  std::string choice(std::string_view attribute, const std::vector<std::string_view>& supported);
  // What that value stands for.
  template <typename Meaning>
  Meaning option(std::string_view attribute,
                 const std::vector<std::pair<std::string_view, Meaning>>& supported) {
    std::vector<std::string_view> names;
    for (const auto& entry : supported) names.push_back(entry.first);
    return supported[std::ranges::find(names, choice(attribute, names)) - names.begin()].second;
  }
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
  Value integer_input(size_t position);
  Tensor constant_input(size_t position);

  const SourceNode& source_;
  Data inputs_;
  Scope& scope_;
  int lists_ = 0;  // Whose lengths were guessed.
  std::set<size_t> read_inputs_;
  std::set<std::string, std::less<>> read_attributes_;
};

// Throws Error, with ONNX's name for the type, if we don't have it.
DType to_dtype(int64_t number);

}  // namespace gw::onnx
