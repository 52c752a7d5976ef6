// A TensorFlow node as its operator sees it. It notes what the operator reads, so that an
// attribute or input that no one asked for is refused and never ignored.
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
#include "import/common/guesses.h"
#include "import/common/known_values.h"
#include "import/tensorflow/model.h"
#include "ops/symbols.h"

namespace gw::tensorflow {

class TfNode {
 public:
  struct Operand {
    std::string name;
    Value value;
  };
  TfNode(const SourceNode& source, std::vector<Operand> inputs, Graph& graph, KnownValues& known,
         ops::Symbols& symbols, Guesses& guesses);

  Graph& graph() const { return graph_; }
  KnownValues& known() const { return known_; }
  ops::Symbols& symbols() const { return symbols_; }
  Guesses& guesses() const { return guesses_; }
  size_t input_count() const { return inputs_.size(); }

  Value input(size_t position);
  std::vector<Value> all_inputs();
  // The one element of an input, as a scalar.
  Value scalar_input(size_t position);
  // The elements of an input that depends only on constants and sizes.
  Shape sizes(size_t position);
  // The same, for an input that must hold `count` of them.
  Shape sizes(size_t position, size_t count);
  // The elements of an input that is constant.
  Dims constants(size_t position);
  // An input that holds one constant axis, counted from the front.
  int axis_input(size_t position, int rank);

  bool has(std::string_view attribute) const { return source_.attributes.contains(attribute); }
  // Without a fallback, the attribute must be there.
  int64_t integer(std::string_view attribute, std::optional<int64_t> fallback = {});
  double real(std::string_view attribute, double fallback);
  bool flag(std::string_view attribute, bool fallback = false);
  Dims integers(std::string_view attribute, std::optional<Dims> fallback = {});
  std::string text(std::string_view attribute, std::optional<std::string> fallback = {});
  DType dtype(std::string_view attribute, std::optional<DType> fallback = {});
  StoredTensor tensor(std::string_view attribute);
  // One of the supported values, of which the first is the default.
  std::string choice(std::string_view attribute, std::initializer_list<std::string_view> supported);
  // By the attribute "data_format".
  bool has_channels_first();
  // For an attribute that has no effect on the results that we give.
  void ignore(std::string_view attribute) { read_attributes_.emplace(attribute); }

  void refuse_unread() const;

 private:
  template <typename Kind>
  Kind get(std::string_view attribute, std::optional<Kind> fallback, std::string_view kind);
  [[noreturn]] void refuse_varying(size_t position, std::string_view allowed) const;

  const SourceNode& source_;
  std::vector<Operand> inputs_;
  Graph& graph_;
  KnownValues& known_;
  ops::Symbols& symbols_;
  Guesses& guesses_;
  std::set<size_t> read_inputs_;
  std::set<std::string, std::less<>> read_attributes_;
};

}  // namespace gw::tensorflow
