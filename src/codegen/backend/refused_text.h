// The error for a kernel whose MLIR text doesn't parse, verify or lower.
#pragma once

#include <span>
#include <string>

namespace gw::codegen {

struct Diagnostic {
  std::string message;
  // Both count from 1, and are 0 where MLIR names no place.
  size_t line;
  size_t column;
};

// Throws an InternalError that quotes the lines around each diagnostic, and names a temporary file
// with the whole text. If none can be written, the message itself ends with the text.
[[noreturn]] void fail_with_text(const std::string& mlir, std::span<const Diagnostic> diagnostics);

}  // namespace gw::codegen
