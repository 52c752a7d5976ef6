// A compiled graph as boxes and arrows, grouped by kernel.
#pragma once

#include <string>
#include <vector>

#include "compiler/compiler.h"

namespace gw {

struct Drawing {
  static constexpr int no_kernel = -1;

  struct Box {
    // `input`, `output`, `anchor`, `op`, `view`, or `link`, which stands for a distant box.
    std::string role;
    std::string title;
    std::string type;
    Sources sources;
    int kernel = no_kernel;  // The launch that computes it.
    int original = 0;        // The box that a link stands for.
  };
  struct Arrow {
    int from;
    int to;
    auto operator<=>(const Arrow&) const = default;
  };

  std::vector<Box> boxes;
  std::vector<Arrow> arrows;
};

// A value has a box in each kernel that computes it. Constants and broadcasts have none.
Drawing draw(const Compilation& compilation);

}  // namespace gw
