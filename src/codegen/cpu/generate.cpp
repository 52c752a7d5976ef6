// Hands each stage of a CPU kernel to its emitter. Several stages run under one loop over the last
// one's lines, and each asks the one before it for the lines that it reads.
#include <deque>

#include "base/error.h"
#include "codegen/cpu/emitters.h"
#include "codegen/ir/loops.h"

namespace gw::codegen {
namespace {

// A convolution that is scheduled as a window is emitted as one.
Stage as_scheduled(const Stage& stage, const cpu::StageSchedule& schedule) {
  const auto* conv = std::get_if<ConvStage>(&stage);
  const bool is_window = std::holds_alternative<cpu::WindowSchedule>(schedule) ||
                         std::holds_alternative<cpu::PlanarSchedule>(schedule);
  return conv && is_window ? as_window(*conv) : stage;
}

Size emit_alone(Frame& frame, const Stage& stage, const cpu::StageSchedule& schedule) {
  const auto emit_pair = [&](const auto& own, const auto& how) -> Size {
    if constexpr (requires { emit(frame, own, how); }) return emit(frame, own, how);
    fail_internally("a stage has the schedule of another kind");
  };
  return std::visit(emit_pair, stage, schedule);
}

Size emit_by_sizes(Frame& frame, const Stage& stage, const cpu::StageSchedule& usual,
                   std::span<const ShortForm> forms) {
  if (forms.empty()) return emit_alone(frame, stage, usual);
  const auto& [size, longest, other] = forms[0];
  Size usual_tasks;
  Size short_tasks;
  frame.builder.when(
      frame.builder.less(longest, size),
      [&] { usual_tasks = emit_by_sizes(frame, stage, usual, forms.subspan(1)); },
      [&] { short_tasks = emit_alone(frame, stage, other); });
  const Size is_usual = min(max(size - longest, 0), 1);
  return is_usual * kept_small(usual_tasks) + (1 - is_usual) * kept_small(short_tasks);
}

// Makes sure of the stage's input, and then emits the line.
LineEmitter fed_by(Frame& frame, const Stage& stage, const cpu::StageSchedule& schedule,
                   const LineSetting& setting) {
  const auto start = [&](const auto& own, const auto& how) -> LineEmitter {
    if constexpr (requires { by_lines(frame, own, how, setting); })
      return by_lines(frame, own, how, setting);
    fail_internally("a stage can't run line by line");
  };
  LineEmitter emit_line = std::visit(start, stage, schedule);
  if (!setting.feed) return emit_line;
  return [&frame, emit_line, feed = setting.feed, input = sliding_input(stage)](const Size& line) {
    if (input) {
      const std::vector<Size> place = digits_of(frame.builder, line, {0, input->output_shape[1]});
      feed->buffer.require(lines_under(frame.builder, *input, place[0], place[1]));
    } else {
      feed->buffer.require({line, 1});
      feed->select(line);
    }
    emit_line(line);
  };
}

Size emit_by_lines(Frame& frame, const Kernel& kernel, std::span<const Stage> stages,
                   const CpuSchedule& schedule) {
  std::deque<Feed> feeds;
  for (size_t i = 0;; ++i) {
    const LineShape shape = line_shape(kernel, i);
    const LineEmitter emit_line =
        fed_by(frame, stages[i], schedule.stages[i], {shape.rows, i > 0 ? &feeds.back() : nullptr});
    if (i + 1 == stages.size()) {
      frame.builder.loop(frame.builder.first_task(), frame.builder.end_task(), emit_line);
      return shape.lines;
    }
    const Handoff& handoff = kernel.handoffs[i];
    const auto make = [&frame, &handoff, emit_line](const Size& line, const Pointer& to) {
      frame.redirect(handoff.storage, settle(to + -line * handoff.line_length));
      emit_line(line);
    };
    const SlidingInput* reader = sliding_input(stages[i + 1]);
    feeds.push_back({frame,
                     handoff,
                     {frame, frame.storages[handoff.storage].dtype, handoff.line_length,
                      reader ? reader->geometry.span(0) : 1, make}});
  }
}

}  // namespace

KernelCode generate_for_cpu(const Surroundings& surroundings, const Kernel& kernel,
                            const CpuSchedule& schedule) {
  Frame frame(surroundings);
  frame.take_starts_as_arguments(kernel);
  std::vector<Stage> stages;
  stages.reserve(kernel.stages.size());
  for (size_t i = 0; i < kernel.stages.size(); ++i)
    stages.push_back(as_scheduled(kernel.stages[i], schedule.stages[i]));
  return frame.finish(stages.size() == 1
                          ? emit_by_sizes(frame, stages[0], schedule.stages[0], schedule.when_short)
                          : emit_by_lines(frame, kernel, stages, schedule));
}

}  // namespace gw::codegen
