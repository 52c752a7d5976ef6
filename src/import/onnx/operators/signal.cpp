// Fourier transforms, and the windows and filters that go with them.
#include "ops/signal.h"

#include "base/error.h"
#include "import/onnx/operators.h"
#include "ops/indexing.h"
#include "ops/time_warping.h"

namespace gw::onnx {
namespace {

Value signal_input(OnnxNode& node) {
  const Value x = node.input(0);
  expect_rank_at_least(x, 2);
  if (x.size(-1) != 1 && x.size(-1) != 2) {
    fail("expected a last size of 1 for real or 2 for complex numbers, but got {}",
         to_string(x.type()));
  }
  return x;
}

Value dft(OnnxNode& node) {
  const Value x = signal_input(node);
  const int axis = node.opset() < 20
                       ? node.axis(x.rank(), 1)
                       : to_axis(node.optional_input(2) ? node.whole_number(2) : -2, x.rank());
  if (axis == x.rank() - 1)
    fail("the last axis holds the parts of a number, and can't be transformed");
  const bool inverse = node.flag("inverse");
  const bool onesided = node.flag("onesided");
  const Size whole = inverse && onesided ? (x.size(axis) - 1) * 2 : x.size(axis);
  const Size length = node.optional_input(1) ? node.size(1) : whole;
  return inverse && onesided ? ops::inverse_real_fourier(x, axis, length)
                             : ops::fourier(x, axis, length, {inverse, onesided});
}

Value stft(OnnxNode& node) {
  // Exporters also give a real signal as [batch, samples].
  const Value x =
      node.input(0).rank() == 2 ? ops::unsqueeze(node.input(0), {2}) : signal_input(node);
  if (x.rank() != 3) fail("expected a signal of rank 3, but got {}", to_string(x.type()));
  Size length = node.optional_input(2) ? node.input_of_rank(2, 1).size(0) : x.size(1);
  if (node.optional_input(3)) length = node.size(3);
  const Value frames = ops::frames(x, 1, length, node.size(1));
  const Value window = node.optional_input(2) ? node.shaped(2, {length}) : Value();
  return ops::fourier(frames, 2, length, {.onesided = node.flag("onesided", true)}, window);
}

Value as_output_type(OnnxNode& node, Value result) {
  return cast(result, to_dtype(node.integer("output_datatype", static_cast<int>(DType::F32))));
}

Value window(OnnxNode& node, const std::vector<double>& coefficients) {
  const Size length = node.size(0);
  const Size period = node.flag("periodic", true) ? length : length - 1;
  return as_output_type(node, ops::cosine_window(node.graph(), length, period, coefficients));
}

Value blackman_window(OnnxNode& node) { return window(node, {0.42, -0.5, 0.08}); }

Value hamming_window(OnnxNode& node) {
  if (node.opset() < 29) return window(node, {25.0 / 46, -21.0 / 46});
  return window(node, {node.real("alpha", 0.54), -node.real("beta", 0.46)});
}

Value hann_window(OnnxNode& node) { return window(node, {0.5, -0.5}); }

Value unfold(OnnxNode& node) {
  const Value x = node.input(0);
  const int axis = to_axis(node.integer("dim", -1), x.rank());
  const Value frames = ops::frames(x, axis, node.integer("size"), node.integer("step", 1));
  return ops::move_axis(frames, axis + 1, x.rank());
}

Value time_warping(OnnxNode& node) {
  const Value costs =
      node.input(0).rank() == 3 ? ops::squeeze(node.input(0), {0}) : node.input_of_rank(0, 2);
  return cast(ops::cheapest_path(costs, node.symbols()), DType::I32);
}

Value mel_weight_matrix(OnnxNode& node) {
  const Size bands = node.size(0);
  const Size length = node.size(1);
  return as_output_type(
      node, ops::mel_weights(bands, length, node.scalar(2), node.scalar(3), node.scalar(4)));
}

}  // namespace

Operators signal_operators() {
  return {
      {"BlackmanWindow", blackman_window},
      {"DFT", dft},
      {"HammingWindow", hamming_window},
      {"HannWindow", hann_window},
      {"MelWeightMatrix", mel_weight_matrix},
      {"STFT", stft},
      {"com.microsoft.DynamicTimeWarping", time_warping},
      {"com.microsoft.UnfoldTensor", unfold},
  };
}

}  // namespace gw::onnx
