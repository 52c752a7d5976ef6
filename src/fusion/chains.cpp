#include "fusion/chains.h"

#include <algorithm>

#include "fusion/cost.h"
#include "fusion/group.h"

namespace gw {
namespace {

// A smaller tensor stays in the cores' caches as it is.
constexpr double least_chained_bytes = 1 << 20;
// Each line reads all the weights again, so they must stay in cache, and serve a few tiles.
constexpr double most_chained_weights = 16'384;
constexpr int64_t shortest_chained_line = 24;

Value anchor_of(const Kernel& kernel) { return *std::ranges::find_if(kernel.members, is_anchor); }

bool is_light_product(const Kernel& kernel) {
  if (!std::holds_alternative<MatMulStage>(kernel.stages.front())) return false;
  const auto* conv = anchor_of(kernel).as<Conv>();
  return conv && conv->geometry.strides == Dims{1, 1} &&
         estimate(anchor_of(kernel).operand(1).count()) <= most_chained_weights;
}

// Whether the producer's one result is the image of its anchor, pixel for pixel, and is worth
// handing straight to the consumer's anchor.
bool can_link(const Kernel& producer, const Kernel& consumer, const Uses& uses) {
  if (producer.results.size() != 1) return false;
  const Value image = producer.results[0].value;
  const Value user = anchor_of(consumer);
  if (image.rank() != 4 || image != user.operand(0) || uses.is_output(image) ||
      uses.users(image).size() != 1) {
    return false;
  }
  const auto moves_pixels = [&](Value member) {
    return anchor_of(producer) < member && (member.as<Transpose>() || member.as<Reshape>()) &&
           !viewed(member).as<Constant>() && !viewed(member).as<Input>();
  };
  return std::ranges::none_of(producer.members, moves_pixels) &&
         image.shape() == anchor_of(producer).shape() &&
         compute_type(image.dtype()) == image.dtype() && image.size(2).is_constant() &&
         image.size(2).constant() >= shortest_chained_line &&
         estimate(image.count()) * byte_width(image.dtype()) >= least_chained_bytes;
}

Kernel joined(const Kernel& producer, Kernel consumer, WindowStage stage) {
  const Value image = producer.results[0].value;
  consumer.members.insert(consumer.members.end(), producer.members.begin(), producer.members.end());
  std::ranges::sort(consumer.members, std::less<>());
  consumer.members.erase(std::ranges::unique(consumer.members).begin(), consumer.members.end());
  return {"conv",
          {std::move(stage)},
          std::move(consumer.members),
          std::move(consumer.results),
          producer.flops + consumer.flops,
          producer.bytes + consumer.bytes - 2 * image.count() * byte_width(image.dtype())};
}

}  // namespace

void chain_windows(FusedGraph& fused, const Uses& uses, const FusionOptions& options) {
  std::vector<Kernel> chained;
  const std::vector<Kernel>& kernels = fused.kernels;
  for (size_t i = 0; i < kernels.size(); ++i) {
    const Kernel& kernel = kernels[i];
    const auto* window = std::get_if<WindowStage>(&kernel.stages.front());
    const auto link = [&](const Kernel& product, const Kernel& producer) {
      return Link{std::get<MatMulStage>(product.stages.front()),
                  producer.results[0].placement.storage};
    };
    if (!window) {
      chained.push_back(kernel);
      continue;
    }
    WindowStage stage = *window;
    Kernel chain = kernel;
    if (options.prologue && !chained.empty() && is_light_product(chained.back()) &&
        can_link(chained.back(), kernel, uses)) {
      stage.before = link(chained.back(), chained.back());
      chain = joined(chained.back(), chain, stage);
      chained.pop_back();
    }
    if (options.epilogue && i + 1 < kernels.size() && is_light_product(kernels[i + 1]) &&
        can_link(kernel, kernels[i + 1], uses)) {
      stage.after = link(kernels[++i], kernel);
      chain = joined(chain, kernels[i], stage);
    }
    chained.push_back(std::move(chain));
  }
  fused.kernels = std::move(chained);
}

}  // namespace gw
