// The emitter of each kind of stage and schedule. Emitters decide nothing: they obey the schedule.
#pragma once

#include "codegen/cpu/lines.h"

namespace gw::codegen {

// Each emits the loop nest of a kernel's only stage, and returns the number of its tasks.
Size emit(Frame& frame, const LoopStage& stage, const cpu::LoopSchedule& schedule);
Size emit(Frame& frame, const LoopStage& stage, const cpu::SquaresSchedule& schedule);
Size emit(Frame& frame, const ReduceStage& stage, const cpu::ReduceSchedule& schedule);
Size emit(Frame& frame, const ScanStage& stage, const cpu::ScanSchedule& schedule);
Size emit(Frame& frame, const ScatterStage& stage, const cpu::ScatterSchedule& schedule);
Size emit(Frame& frame, const MatMulStage& stage, const cpu::MatMulSchedule& schedule);
Size emit(Frame& frame, const ConvStage& stage, const cpu::DirectConvSchedule& schedule);
Size emit(Frame& frame, const ConvStage& stage, const cpu::WinogradSchedule& schedule);
Size emit(Frame& frame, const WindowStage& stage, const cpu::WindowSchedule& schedule);
Size emit(Frame& frame, const WindowStage& stage, const cpu::PlanarSchedule& schedule);
Size emit(Frame& frame, const AttentionStage& stage, const cpu::AttentionSchedule& schedule);

// One of several stages, whose lines each have `rows` rows.
struct LineSetting {
  Size rows;
  // Holds the lines that it reads, unless it is the first. A sliding stage selects each in turn.
  const Feed* feed;
};
using LineEmitter = std::function<void(const Size& line)>;

// Each sets up a stage's scratch memory, and gives what emits one line of it.
LineEmitter by_lines(Frame& frame, const LoopStage& stage, const cpu::LoopSchedule& schedule,
                     const LineSetting& setting);
LineEmitter by_lines(Frame& frame, const ReduceStage& stage, const cpu::ReduceSchedule& schedule,
                     const LineSetting& setting);
LineEmitter by_lines(Frame& frame, const MatMulStage& stage, const cpu::MatMulSchedule& schedule,
                     const LineSetting& setting);
LineEmitter by_lines(Frame& frame, const ConvStage& stage, const cpu::DirectConvSchedule& schedule,
                     const LineSetting& setting);
LineEmitter by_lines(Frame& frame, const WindowStage& stage, const cpu::WindowSchedule& schedule,
                     const LineSetting& setting);

}  // namespace gw::codegen
