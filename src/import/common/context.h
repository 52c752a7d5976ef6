// Says where an error happened, as it travels outwards.
#pragma once

#include <string_view>

#include "base/error.h"
#include "import/common/options.h"

namespace gw {

// Stands for the file's name where there is no file.
inline constexpr std::string_view in_memory = "the model in memory";

// Runs `work`, and puts `context` in front of the message of any Error.
template <typename Work>
auto within(std::string_view context, const Work& work) {
  try {
    return work();
  } catch (const ValuesNeeded& error) {
    throw ValuesNeeded(fmt::format("{}: {}", context, error.what()), error.inputs);
  } catch (const Unsupported& error) {
    fail_unsupported("{}: {}", context, error.what());
  } catch (const Error& error) {
    fail("{}: {}", context, error.what());
  }
}

}  // namespace gw
