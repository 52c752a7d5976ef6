// What a name in an ONNX graph stands for, and loops that carry such things.
#pragma once

#include <functional>
#include <optional>
#include <string_view>
#include <vector>

#include "import/onnx/sequence.h"
#include "ops/control.h"

namespace gw::onnx {

// A tensor, a sequence, or neither for an empty optional.
struct Datum {
  Datum() = default;
  Datum(Value value) : tensor(value) {}
  explicit Datum(Sequence elements) : sequence(std::move(elements)) {}
  explicit Datum(std::vector<Value> values) : sequence(Sequence{.listed = std::move(values)}) {}
  explicit operator bool() const { return tensor || sequence; }

  Value tensor;
  std::optional<Sequence> sequence;
};
using Data = std::vector<Datum>;

// These throw Error for a sequence or an empty optional.
Value tensor_of(const Datum& datum, std::string_view what);
std::vector<Value> tensors_of(const Data& data, std::string_view what);

Datum captured(Datum datum, ops::Body& body);

// As ops::loop, but the carried values may be sequences too.
struct DataTrip {
  Data results;
  Value go_on;
};
using DataStep = std::function<DataTrip(ops::Body&, Value trip, const Data& carried)>;
Data loop_over_data(const ops::LoopBounds& bounds, const Data& carried, const DataStep& step,
                    ops::Symbols& symbols);

}  // namespace gw::onnx
