// The two kinds of failure: the user's input is wrong, or we are.
#pragma once

#include <fmt/core.h>

#include <stdexcept>
#include <string_view>
#include <utility>

namespace gw {

// Bad usage or bad input. The message says what was expected and what was found.
class Error : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

// The model may well be valid, but it needs something that we lack, or passes one of our limits.
class Unsupported : public Error {
 public:
  using Error::Error;
};

// A broken invariant: a fault of ours.
class InternalError : public std::logic_error {
 public:
  using std::logic_error::logic_error;
};

template <typename... Args>
[[noreturn]] void fail(fmt::format_string<Args...> format, Args&&... args) {
  throw Error(fmt::format(format, std::forward<Args>(args)...));
}

template <typename... Args>
[[noreturn]] void fail_unsupported(fmt::format_string<Args...> format, Args&&... args) {
  throw Unsupported(fmt::format(format, std::forward<Args>(args)...));
}

template <typename... Args>
[[noreturn]] void fail_internally(fmt::format_string<Args...> format, Args&&... args) {
  throw InternalError(fmt::format(format, std::forward<Args>(args)...));
}

inline void ensure(bool invariant, std::string_view otherwise) {
  if (!invariant) fail_internally("{}", otherwise);
}

}  // namespace gw
