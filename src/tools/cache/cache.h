// The compile cache. Finding a program in it needs neither the importer nor the compiler.
#pragma once

#include <filesystem>
#include <functional>
#include <memory>
#include <string>

#include "tools/cache/cache_folder.h"
#include "tools/model/model.h"

namespace gw {

struct CachedCompiler {
  // Takes the absolute path of a library, or the location of external data.
  using Depend = std::function<void(const std::string& file)>;

  // Its content tells one build of the compiler from another.
  std::filesystem::path library;
  // Calls `depend` before it reads any file other than the model.
  std::function<std::shared_ptr<const Package>(const Depend& depend)> compile;
};

// The shared library that an address lies in. Empty if there is none.
std::filesystem::path library_holding(const void* address);

// The lines from which LLVM works out what to tune for.
std::string host_cpu_model();

// Calls the compiler at most once, and only if the folder lacks the program. Trouble with the
// folder is never an Error. A tuned program is neither sought nor kept, as more tuning may better
// it.
WeldFile compile_with_cache(const Source& source, const ModelOptions& options,
                            const CachedCompiler& compiler, const CacheFolder& folder);

// The same for a text that the compiler in `library` makes of the model's own bytes.
std::string describe_with_cache(const Source& source, const std::filesystem::path& library,
                                const std::function<std::string()>& describe,
                                const CacheFolder& folder);

}  // namespace gw
