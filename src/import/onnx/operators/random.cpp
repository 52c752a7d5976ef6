// Operators that draw random numbers.
#include "ops/random.h"

#include <bit>

#include "base/error.h"
#include "import/onnx/operators.h"

namespace gw::onnx {
namespace {

Value stream_of(OnnxNode& node) {
  if (!node.has("seed")) return node.random_stream(std::nullopt);
  return node.random_stream(std::bit_cast<uint64_t>(node.real("seed")));
}

DType stated_dtype(OnnxNode& node, DType fallback) {
  return to_dtype(node.integer("dtype", static_cast<int>(fallback)));
}

Value uniform(OnnxNode& node, const Shape& shape, DType dtype) {
  return ops::random_uniform(stream_of(node), shape, dtype, node.real("low", 0),
                             node.real("high", 1));
}

Value normal(OnnxNode& node, const Shape& shape, DType dtype) {
  return ops::random_normal(stream_of(node), shape, dtype, node.real("mean", 0),
                            node.real("scale", 1));
}

using Distribution = Value (*)(OnnxNode&, const Shape&, DType);

Operator of_stated_shape(Distribution draw) {
  return [draw](OnnxNode& node) {
    const Dims dims = node.integers("shape");
    element_count(dims);  // Refuses negative sizes.
    return draw(node, to_shape(dims), stated_dtype(node, DType::F32));
  };
}

Operator like_input(Distribution draw) {
  return [draw](OnnxNode& node) {
    const Value x = node.input(0);
    return draw(node, x.shape(), stated_dtype(node, x.dtype()));
  };
}

Value bernoulli(OnnxNode& node) {
  const Value probability = node.input(0);
  return cast(ops::bernoulli(stream_of(node), probability),
              stated_dtype(node, probability.dtype()));
}

Value multinomial(OnnxNode& node) {
  const Value logits = node.input_of_rank(0, 2);
  const int64_t samples = node.integer("sample_size", 1);
  if (samples < 1) fail("expected a sample_size of at least 1, but found {}", samples);
  const DType dtype = stated_dtype(node, DType::I32);
  if (dtype != DType::I32 && dtype != DType::I64)
    fail("expected int32 or int64 as the dtype, but found {}", long_name(dtype));
  node.graph().require({Requirement::Kind::AtMost, 1, logits.size(1)});
  return cast(ops::multinomial(stream_of(node), logits, samples), dtype);
}

}  // namespace

Operators random_operators() {
  return {
      {"Bernoulli", bernoulli},
      {"Multinomial", multinomial},
      {"RandomNormal", of_stated_shape(normal)},
      {"RandomNormalLike", like_input(normal)},
      {"RandomUniform", of_stated_shape(uniform)},
      {"RandomUniformLike", like_input(uniform)},
  };
}

}  // namespace gw::onnx
