#include "schedule/gpu/schedule.h"

#include <fmt/format.h>

#include "base/error.h"
#include "base/overloaded.h"
#include "schedule/gpu/candidates.h"

namespace gw {
namespace gpu_schedule {
namespace {

std::vector<Right> rights_of(const Window& window) { return {window.weights}; }
std::vector<Right> rights_of(const MatMul& matmul) { return matmul.rights; }
std::vector<Right> rights_of(const Attention& own) { return {own.keys, own.values}; }
std::vector<Right> rights_of(const Conv& conv) {
  return std::visit([](const auto& algorithm) { return rights_of(algorithm); }, conv.algorithm);
}

const char* direction(bool along_depth) { return along_depth ? "along" : "across"; }

std::string words(const Tile& tile) {
  return fmt::format("tiles of {} x {} in steps of {} by {}", tile.rows, tile.columns, tile.step(),
                     tile.instruction->name);
}

std::string words(const Loop&) { return "one for each element"; }
std::string words(const Scan&) { return "one for each row"; }
std::string words(const Window&) { return "one for each element"; }

std::string words(const Reduce& reduce) {
  return fmt::format("{} for each row, reading {} the rows", reduce.sharers,
                     direction(!reduce.across_rows));
}

std::string words(const Scatter& scatter) {
  return fmt::format("indexed rows divided among {}", to_string(scatter.owners));
}

std::string words(const MatMul& matmul) {
  std::vector<std::string_view> rights;
  for (const Right& right : matmul.rights) rights.emplace_back(direction(right.along_depth));
  if (std::ranges::count(rights, rights[0]) == std::ssize(rights)) rights.resize(1);
  return fmt::format("{}, reading left {} and right {} the depth", words(matmul.tile),
                     direction(matmul.left_along_depth), fmt::join(rights, "/"));
}

std::string words(const Conv& conv) {
  const auto* window = std::get_if<Window>(&conv.algorithm);
  return window ? "direct, " + words(*window) : words(std::get<MatMul>(conv.algorithm));
}

std::string words(const Attention& attention) {
  return fmt::format("{}{}, reading queries {}, keys {} and values {} the depth",
                     attention.panels > 1 ? fmt::format("{} ", attention.panels) : "",
                     words(attention.tile), direction(attention.queries_along_depth),
                     direction(attention.keys.along_depth),
                     direction(attention.values.along_depth));
}

}  // namespace
}  // namespace gpu_schedule

std::vector<Costed<GpuSchedule>> gpu_candidates(const Kernel& kernel,
                                                const ScheduleContext& context) {
  ensure(kernel.stages.size() == 1, "a GPU's kernel has several stages");
  const std::optional<DType> half = context.allows_mma ? kernel.half_operands : std::nullopt;
  const Overloaded list{
      [](const CallStage&) -> gpu_schedule::Candidates { fail_internally("a call was scheduled"); },
      [&](const auto& stage) {
        if constexpr (requires { gpu_schedule::candidates(stage, context); }) {
          return gpu_schedule::candidates(stage, context);
        } else {
          return gpu_schedule::candidates(stage, context, half);
        }
      }};
  return std::visit(list, kernel.stages.front());
}

std::string describe(const GpuSchedule& schedule) {
  const size_t copies = weight_layouts(schedule).size();
  return fmt::format(
      "{} threads, {}{}", schedule.threads,
      std::visit([](const auto& own) { return gpu_schedule::words(own); }, schedule.stage),
      copies == 0 ? "" : fmt::format(", {} row-major weight{}", copies, copies == 1 ? "" : "s"));
}

std::optional<DType> operand_type_of(const GpuSchedule& schedule) {
  const auto* conv = std::get_if<gpu_schedule::Conv>(&schedule.stage);
  const auto* matmul = conv ? std::get_if<gpu_schedule::MatMul>(&conv->algorithm)
                            : std::get_if<gpu_schedule::MatMul>(&schedule.stage);
  if (matmul) return matmul->tile.arithmetic.rounds_to;
  const auto* attention = std::get_if<gpu_schedule::Attention>(&schedule.stage);
  return attention ? attention->tile.arithmetic.rounds_to : std::nullopt;
}

// A row-major copy is one panel, as wide as the matrix.
std::vector<WeightLayout> weight_layouts(const GpuSchedule& schedule) {
  std::vector<WeightLayout> layouts;
  const auto add = [&](const auto& own) {
    if constexpr (requires { gpu_schedule::rights_of(own); }) {
      for (const gpu_schedule::Right& right : gpu_schedule::rights_of(own)) {
        for (const auto& copy : right.copies) layouts.push_back({.panel_width = copy.columns});
      }
    }
  };
  std::visit(add, schedule.stage);
  return layouts;
}

}  // namespace gw
