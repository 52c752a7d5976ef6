// A part of a kernel that is a function of its own. Equal ones are compiled once for a whole model.
#pragma once

#include "codegen/cpu/frame.h"

namespace gw::codegen {

class SharedFunction {
 public:
  explicit SharedFunction(Frame& caller);

  // Each adds an argument, and gives what stands for it inside.
  Pointer pass(const Pointer& pointer);
  // The size is never negative. The code may rely on its being a multiple of `divisor`.
  Size pass(const Size& size, int64_t divisor = 1);
  Condition pass(const Condition& condition);
  // Ends the function, and calls it.
  void call();

  Builder builder;

 private:
  std::string add_argument(const std::string& value, const std::string& type);

  Frame& caller_;
  std::vector<std::string> arguments_;
  std::vector<std::string> parameters_;
  std::vector<std::string> types_;
};

}  // namespace gw::codegen
