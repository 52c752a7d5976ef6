#include "front/toolchain.h"

#include <dlfcn.h>

#include "base/error.h"
#include "tools/cache/cache.h"
#include "tools/cache/digest.h"

namespace gw {
namespace {

namespace fs = std::filesystem;

// Found while loading, because the loader's path may be relative to the working folder.
const fs::path path = library_holding(&path).parent_path() / GRAPHWELD_TOOLCHAIN;

LoadedToolchain load() {
  const std::string stamp = file_stamp(path);
  void* library = dlopen(path.c_str(), RTLD_NOW | RTLD_LOCAL);
  void* entry = library ? dlsym(library, "graphweld_toolchain") : nullptr;
  if (!entry) fail("can't load the compiler: {}", dlerror());
  return {*reinterpret_cast<decltype(&graphweld_toolchain)>(entry)(fork_gate()), stamp,
          library_holding(dlsym(library, "LLVMContextCreate"))};
}

}  // namespace

const fs::path& toolchain_path() { return path; }

const LoadedToolchain& load_toolchain() {
  const DelayForks loading;
  static const LoadedToolchain toolchain = load();
  return toolchain;
}

}  // namespace gw
