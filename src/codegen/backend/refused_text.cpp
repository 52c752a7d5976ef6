#include "codegen/backend/refused_text.h"

#include <llvm/ADT/SmallString.h>
#include <llvm/Support/FileSystem.h>

#include <fstream>

#include "base/error.h"

namespace gw::codegen {
namespace {

constexpr size_t lines_around = 2;

std::string quote(llvm::StringRef mlir, const Diagnostic& diagnostic) {
  const auto& [message, line, column] = diagnostic;
  if (line == 0) return message + '\n';
  std::string text = fmt::format("line {}, column {}: {}\n", line, column, message);
  for (size_t number = 1; number <= line + lines_around && !mlir.empty(); ++number) {
    const auto [own, rest] = mlir.split('\n');
    if (number + lines_around >= line)
      text += fmt::format("{} {:5} | {}\n", number == line ? '>' : ' ', number, own.str());
    mlir = rest;
  }
  return text;
}

std::string keep(const std::string& mlir) {
  llvm::SmallString<128> path;
  if (!llvm::sys::fs::createTemporaryFile("graphweld-kernel", "mlir", path) &&
      std::ofstream(path.c_str(), std::ios::binary) << mlir << std::flush)
    return fmt::format("The whole text is in {}", path.c_str());
  return "The whole text, which couldn't be saved, is:\n" + mlir;
}

}  // namespace

void fail_with_text(const std::string& mlir, std::span<const Diagnostic> diagnostics) {
  std::string quotes;
  for (const Diagnostic& diagnostic : diagnostics) quotes += quote(mlir, diagnostic);
  fail_internally("MLIR refused a kernel: {}{}", quotes, keep(mlir));
}

}  // namespace gw::codegen
