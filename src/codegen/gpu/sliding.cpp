// Pooling and convolutions. A tiled convolution is a product whose left operand is found as it is
// read. In the rest, a thread works out one element.
#include "codegen/gpu/products.h"
#include "codegen/ir/loops.h"
#include "codegen/maths/arithmetic.h"

namespace gw::codegen::gpu {
namespace {

// Each result takes in the `inputs` channels of its group, which has `outputs` results.
Size emit_direct(Workgroup& group, const WindowStage& stage, const gpu_schedule::Window& schedule,
                 const Size& inputs, const Size& outputs) {
  Builder& builder = group.builder;
  const SlidingInput& input = stage.input;
  const Val start = literal(builder, identity(stage.reduction, stage.dtype));
  std::optional<RightOperand> weights;
  if (stage.weights) weights.emplace(group, *stage.weights, schedule.weights);
  const Val border = weights ? cast(builder.integer(DType::U8, input.fill), stage.dtype) : start;

  return group.for_each_element(product(input.output_shape), [&](const Size& element) {
    const std::vector<Size> place = digits_of(builder, element, {0, input.output_shape.back()});
    const Size first_input = builder.let(floor_div(place[1], outputs) * inputs);
    const Variable total = builder.variable(start);
    builder.loop(0, element_count(input.geometry.window), [&](const Size& tap) {
      builder.loop(0, inputs, [&](const Size& channel) {
        const Val value = under_window(group, input, place[0], tap, first_input + channel, border);
        if (!weights) return total.set(apply(combiner(stage.reduction), {total.get(), value}));
        const Val weight = cast(weights->at(0, tap * inputs + channel, place[1]), stage.dtype);
        total.set(multiply_add(value, weight, total.get()));
      });
    });
    finish_element(group, stage.epilogue, 0, place[0], place[1], {total.get()});
  });
}

}  // namespace

Size emit(Workgroup& group, const WindowStage& stage, const gpu_schedule::Window& schedule) {
  return emit_direct(group, stage, schedule, 1, 1);
}

Size emit(Workgroup& group, const ConvStage& stage, const gpu_schedule::Conv& schedule) {
  Builder& builder = group.builder;
  const SlidingInput& input = stage.input;
  const Products& products = stage.products;
  const Size inputs = floor_div(input.input_shape.back(), stage.groups);
  const Size filters = floor_div(input.output_shape.back(), stage.groups);
  if (const auto* direct = std::get_if<gpu_schedule::Window>(&schedule.algorithm)) {
    return emit_direct(group,
                       {input, products.dtype, Reduction::Sum, products.rhs[0], products.epilogue},
                       *direct, inputs, filters);
  }
  const Val border = cast(builder.integer(DType::U8, input.fill), products.dtype);
  const LeftOperand windows{
      .batches = 1,
      .groups = stage.groups,
      .rows = products.epilogue.extent(row_coordinate),
      .depth = inputs * element_count(input.geometry.window),
      .at = [&](const Size& number, const Size& pixel, const Size& depth) {
        const std::vector<Size> place = digits_of(builder, depth, {0, inputs});
        return under_window(group, input, pixel, place[0], number * inputs + place[1], border);
      }};
  return emit_products(group, windows, {&products, 1},
                       std::get<gpu_schedule::MatMul>(schedule.algorithm));
}

}  // namespace gw::codegen::gpu
