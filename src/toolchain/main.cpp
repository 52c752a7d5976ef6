// The command opens the toolchain instead of linking it, which keeps LLVM out of the global scope.
// A GPU's driver may bring another LLVM, and would bind to ours there.
#include <dlfcn.h>

#include <cstdio>

#include "cli/command_line.h"

int main(int count, char** words) {
  void* library = dlopen(GRAPHWELD_TOOLCHAIN, RTLD_LAZY | RTLD_LOCAL);
  void* entry = library ? dlsym(library, "graphweld_command_line") : nullptr;
  if (entry) return reinterpret_cast<decltype(&graphweld_command_line)>(entry)(count, words);
  std::fprintf(stderr, "error: can't load the compiler: %s\n", dlerror());
  return 3;
}
