#include "tools/explain/graphviz.h"

#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <cstdio>
#include <memory>
#include <system_error>

#include "base/error.h"

namespace gw {
namespace {

[[noreturn]] void refuse(int error) {
  fail("can't run Graphviz's `dot`: {}", std::generic_category().message(error));
}

// Unlike a pipe, a file never blocks its writer.
class TemporaryFile {
 public:
  explicit TemporaryFile(std::string_view text = "") : file_(std::tmpfile(), &std::fclose) {
    if (!file_ || std::fwrite(text.data(), 1, text.size(), file_.get()) != text.size() ||
        std::fseek(file_.get(), 0, SEEK_SET) != 0) {
      refuse(errno);
    }
  }

  int descriptor() const { return fileno(file_.get()); }

  std::string text() const {
    std::string text(lseek(descriptor(), 0, SEEK_END), '\0');
    if (pread(descriptor(), text.data(), text.size(), 0) != std::ssize(text)) refuse(errno);
    return text;
  }

 private:
  std::unique_ptr<std::FILE, int (*)(std::FILE*)> file_;
};

}  // namespace

std::string lay_out(std::string_view graph) {
  const TemporaryFile input(graph);
  const TemporaryFile output;
  const TemporaryFile messages;
  posix_spawn_file_actions_t actions;
  posix_spawn_file_actions_init(&actions);
  posix_spawn_file_actions_adddup2(&actions, input.descriptor(), STDIN_FILENO);
  posix_spawn_file_actions_adddup2(&actions, output.descriptor(), STDOUT_FILENO);
  posix_spawn_file_actions_adddup2(&actions, messages.descriptor(), STDERR_FILENO);

  std::string program = "dot";
  std::string format = "-Tjson0";
  const std::array<char*, 3> words{program.data(), format.data(), nullptr};
  pid_t child = 0;
  const int error = posix_spawnp(&child, words[0], &actions, nullptr, words.data(), environ);
  posix_spawn_file_actions_destroy(&actions);
  if (error == ENOENT) {
    fail("drawing a graph needs Graphviz, but `dot` isn't on the PATH: install `graphviz`");
  }
  if (error != 0) refuse(error);

  int status = 0;
  if (TEMP_FAILURE_RETRY(waitpid(child, &status, 0)) < 0) refuse(errno);
  if (status != 0) {
    const std::string text = messages.text();
    fail("Graphviz's `dot` failed: {}",
         text.empty() ? "it gave no reason" : text.substr(0, text.find('\n')));
  }
  return output.text();
}

}  // namespace gw
