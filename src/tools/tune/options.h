// What --tune and --exhaustive-tune ask for.
#pragma once

#include <functional>
#include <limits>
#include <map>
#include <string>
#include <string_view>

#include "runtime/signature.h"

namespace gw {

struct TuneOptions {
  static constexpr double exhaustive = std::numeric_limits<double>::infinity();

  // On top of an ordinary compile. With 0, only remembered winners are used.
  double seconds = 0;
  bool uses_cache = true;  // To recall and remember what was tried.
  // Inputs to run on, as in InputOptions. The others are made up.
  NamedTensors given;
  std::map<std::string, std::string> fills;
  // Is told at the end what changed, in whole lines.
  std::function<void(std::string_view)> report = [](std::string_view) {};
};

}  // namespace gw
