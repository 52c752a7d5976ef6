// Lines of an image that a thread makes as they are needed, and keeps in its scratch memory.
#pragma once

#include "codegen/cpu/frame.h"

namespace gw::codegen {

// A ring of the last few lines.
class LineBuffer {
 public:
  using Make = std::function<void(const Size& line, const Pointer& to)>;

  LineBuffer(Frame& frame, DType dtype, const Size& line_length, const Size& capacity, Make make);

  // Makes those of the lines that the ring doesn't hold. This emits all the code that makes one.
  void require(const Range& lines) const;
  const Pointer& start() const { return ring_; }
  Pointer line(const Size& number) const {
    return ring_ + floor_mod(number, capacity_) * line_length_;
  }

 private:
  Size line_length_;
  Size capacity_;
  Make make_;
  Pointer ring_;
  Pointer held_;  // The first line that the ring holds, and the one after its last.
};

// What one stage of a kernel hands to the next.
struct Feed {
  Frame& frame;
  const Handoff& handoff;
  LineBuffer buffer;

  // Has formulas find one line of the storage in the ring, in the code that is emitted from now on.
  void select(const Size& line) const {
    frame.redirect(handoff.storage, settle(buffer.line(line) + -line * handoff.line_length));
  }
};

// The input's lines under one step of a window along the first spatial axis, without the padding.
Range lines_under(Builder& builder, const SlidingInput& input, const Size& image, const Size& row);

}  // namespace gw::codegen
