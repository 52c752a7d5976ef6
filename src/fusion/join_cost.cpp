#include "fusion/join_cost.h"

#include <algorithm>

#include "fusion/cost.h"
#include "fusion/planes.h"
#include "fusion/stages.h"

namespace gw {
namespace {

// A smaller tensor stays in the cores' caches as it is.
constexpr double least_bytes = 1 << 20;
// A shorter line fills few register tiles, and fewer lines leave threads idle.
constexpr int64_t shortest_line = 24;
constexpr double fewest_lines = 16;
// Each line reads all the weights again. So many stay in cache meanwhile.
constexpr double most_cached_weights = 16'384;
// With more, what the stages use for a line is itself far out of the core's cache.
constexpr double most_bytes_in_use = 1 << 20;
// Each run of lines that a thread takes makes the lines under its first window again.
constexpr double typical_runs = 8;
constexpr double cost_of_a_flop = 0.25;

// An open batch is most often 1.
double likely_lines(Value image) {
  return (image.size(0).is_constant() ? estimate(image.size(0)) : 1) * estimate(image.size(1));
}

double weights_of(const Stage& stage) {
  double weights = 0;
  for (const Products* products : products_of(stage)) {
    for (const Formula& matrix : products->rhs)
      weights += estimate(matrix.extent(row_coordinate) * matrix.extent(column_coordinate));
  }
  return weights;
}

double cost_of_rereading_weights(const Stage& stage) {
  const double weights = weights_of(stage);
  return weights * (weights <= most_cached_weights ? load_cost : 4 * round_trip_cost);
}

// The weights and the lines that a thread would go through for each line, in elements.
double elements_in_use(const Kernel& producer, const Stage& next, Value image) {
  const auto with_its_input = [](const Stage& stage, const Size& line_length) {
    const SlidingInput* window = sliding_input(stage);
    return weights_of(stage) + estimate(line_length * (window ? window->geometry.span(0) : 1));
  };
  double elements =
      weights_of(producer.stages[0]) + with_its_input(next, image.size(2) * image.size(3));
  for (size_t i = 0; i < producer.handoffs.size(); ++i)
    elements += with_its_input(producer.stages[i + 1], producer.handoffs[i].line_length);
  return elements;
}

// It makes several lines at once, and gains only where there are channels to sum over.
bool may_gain_by_winograd(const Stage& stage) {
  const auto* conv = std::get_if<ConvStage>(&stage);
  return conv && conv->groups == 1 && conv->products.dtype == DType::F32 &&
         conv->input.geometry.strides == Dims{1, 1} &&
         estimate(conv->input.input_shape.back()) >= typical_lanes;
}

// Line by line, lanes run along the channels.
bool needs_other_lanes(const Stage& stage) {
  if (const auto* loop = std::get_if<LoopStage>(&stage)) return loads_crosswise(loop->body);
  const SlidingInput* input = sliding_input(stage);
  return input && input->planes &&
         (provably_at_most(input->output_shape.back(), few_channels) ||
          loads_crosswise(input->source));
}

}  // namespace

std::optional<std::string> why_joining_costs_more(const Kernel& producer, const Kernel& consumer,
                                                  Value image, const FusionOptions& options) {
  const Stage& last = producer.stages.back();
  const Stage& next = consumer.stages.front();
  const double lines = likely_lines(image);
  const double count = lines * estimate(image.size(2) * image.size(3));
  if (count * byte_width(image.dtype()) < least_bytes) return "it is small enough to stay in cache";
  if (!image.size(2).is_constant())
    return "its lines may turn out too short to fill register tiles";
  if (image.size(2).constant() < shortest_line)
    return "its lines are too short to fill register tiles";
  if (lines < fewest_lines) return "it has too few lines to share between threads";
  if (elements_in_use(producer, next, image) * byte_width(image.dtype()) > most_bytes_in_use)
    return "its lines and the weights wouldn't stay in cache";
  if (needs_other_lanes(last) || needs_other_lanes(next))
    return "a stage that runs line by line can't choose the axis of its lanes";
  if (options.winograd && (may_gain_by_winograd(last) || may_gain_by_winograd(next)))
    return "a convolution that runs line by line can't use Winograd's method";

  const SlidingInput* window = sliding_input(next);
  const int64_t stride = window ? window->geometry.strides[0] : 1;
  const int64_t overlap = window ? std::max<int64_t>(window->geometry.span(0) - stride, 0) : 0;
  const double line_cost =
      estimate(producer.flops) * cost_of_a_flop / estimate(image.size(0) * image.size(1));
  const double remaking = line_cost * overlap * typical_runs;
  const double rereading =
      lines * ((producer.handoffs.empty() ? cost_of_rereading_weights(last) : 0) +
               cost_of_rereading_weights(next) / stride);
  if (remaking + rereading < count * round_trip_cost) return std::nullopt;
  return remaking > rereading
             ? "making the lines that windows share again costs more than storing it"
             : "reading the weights again for each line costs more than storing it";
}

}  // namespace gw
