#include "codegen/backend/child_process.h"

#include <llvm/Support/ErrorHandling.h>
#include <sys/wait.h>
#include <unistd.h>

#include <cerrno>
#include <cstdio>
#include <memory>
#include <system_error>

#include "base/error.h"
#include "base/fork_gate.h"

namespace gw::codegen {
namespace {

// The parent's exit handlers mustn't run here.
[[noreturn]] void run_child(std::FILE* to, const std::function<std::string()>& work) noexcept {
  llvm::install_fatal_error_handler([](void*, const char* reason, bool) {
    std::fprintf(stderr, "LLVM: %s\n", reason);
    _exit(1);
  });
  const std::string result = work();
  const size_t length = result.size();
  std::fwrite(&length, sizeof(length), 1, to);
  std::fwrite(result.data(), 1, length, to);
  _exit(std::fflush(to));
}

}  // namespace

std::string in_child_process(const std::function<std::string()>& work) {
  const std::unique_ptr<std::FILE, int (*)(std::FILE*)> file(std::tmpfile(), std::fclose);
  const AllowForks forking;
  const pid_t child = file ? fork() : -1;
  if (child == 0) run_child(file.get(), work);
  if (child < 0)
    fail("can't start a process to compile in: {}", std::generic_category().message(errno));
  while (waitpid(child, nullptr, 0) < 0 && errno == EINTR) {
  }

  size_t length = 0;
  const bool has_length = std::fseek(file.get(), 0, SEEK_SET) == 0 &&
                          std::fread(&length, sizeof(length), 1, file.get()) == 1;
  std::string result(length, '\0');
  if (!has_length || std::fread(result.data(), 1, length, file.get()) != length)
    fail_internally("LLVM stopped while it generated code");
  return result;
}

}  // namespace gw::codegen
