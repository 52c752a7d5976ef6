// Settings that arrive as text, from options and from environment variables.
#pragma once

#include <charconv>
#include <optional>
#include <string>
#include <string_view>
#include <type_traits>

#include "base/error.h"
#include "compiler/compiler.h"

namespace gw {

// An Error names `setting`.
template <typename Number>
Number parse_number(std::string_view setting, std::string_view text, Number least) {
  Number value{};
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), value);
  if (error != std::errc() || end != text.data() + text.size() || !(value >= least)) {
    fail("{}: expected a {}number of at least {}, but found '{}'", setting,
         std::is_integral_v<Number> ? "whole " : "", least, text);
  }
  return value;
}

DType parse_state_type(std::string_view setting, std::string_view text);

// Nothing for a variable that is unset or empty.
std::optional<std::string> environment_variable(const char* name);

// Fills the options that are unset from the environment. The compiler itself reads no variable, so
// that its options are all that the cache's key needs.
void apply_environment(CompileOptions& options);

}  // namespace gw
