#include "import/onnx/operators/transformers/bit_fields.h"

#include <numeric>

#include "base/error.h"
#include "import/onnx/stored_tensor.h"
#include "ops/elementary.h"
#include "ops/indexing.h"

namespace gw::onnx {

Value stored_bit_fields(Value bytes, int64_t bits) {
  const auto* stored = (bytes.as<Reshape>() ? bytes.operand(0) : bytes).as<Constant>();
  if (!stored || bytes.dtype() != DType::U8 || (bits != 2 && bits != 4) ||
      !is_static(bytes.shape()))
    return {};
  Dims dims = static_dims(bytes.shape());
  dims.back() *= 8 / bits;
  return constant(bytes.graph(),
                  unpack_codes(stored->tensor, static_cast<int>(bits), DType::U4, dims));
}

Value bit_fields(Value bytes, int64_t bits, const Size& count) {
  if (bytes.dtype() != DType::U8) fail("expected bytes, but got {}", to_string(bytes.type()));
  ensure(bits == 8 || (bits >= 2 && bits <= 4), "a word of such codes doesn't fit 32 bits");
  const int last = bytes.rank() - 1;
  if (bits == 8) return slice(bytes, last, 0, count);
  // A word is the fewest bytes that hold whole codes.
  const int64_t word_bytes = std::lcm(bits, 8) / 8;
  const Size words = ceil_div(bytes.size(last), word_bytes);
  bytes =
      ops::pad_axis(bytes, last, 0, words * word_bytes - bytes.size(last), scalar_like(bytes, 0));
  const auto byte = [&](int64_t place) {
    return cast(slice(bytes, last, place, words, word_bytes), DType::I32) * (1 << (8 * place));
  };
  Value word = byte(0);
  for (int64_t place = 1; place < word_bytes; ++place) word = word + byte(place);
  const Value shifts = cast(bytes.graph().add(Iota{word_bytes * 8 / bits}), DType::I32) * bits;
  const Value shifted = pointwise(Fn::ShiftRight, {ops::unsqueeze(word, {last + 1}), shifts});
  const Value codes = ops::both(shifted, scalar_like(shifted, (1 << bits) - 1));
  return slice(ops::merge_axes(codes, last, 2), last, 0, count);
}

}  // namespace gw::onnx
