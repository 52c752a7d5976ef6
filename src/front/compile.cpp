#include "front/compile.h"

#include <iterator>
#include <sstream>

#include "base/error.h"
#include "format/writer.h"
#include "front/toolchain.h"
#include "tools/cache/cache.h"
#include "tools/cache/digest.h"
#include "tools/model/settings.h"

namespace gw {

WeldFile compile_model(const Source& source, ModelOptions options, bool use_cache) {
  if (source.is_weld()) fail("{}: this model is already compiled. Load it instead", source.name());
  apply_environment(options.compile);
  if (options.tune) options.tune->uses_cache = use_cache;
  const auto folder = use_cache ? CacheFolder::from_environment() : std::nullopt;
  if (!folder) {
    const auto package = load_toolchain().tools.compile(source, options);
    return read_weld(write_weld(*package, options.compile.progress), /*check_weights=*/false);
  }
  const auto compile = [&](const CachedCompiler::Depend& depend) {
    const LoadedToolchain& toolchain = load_toolchain();
    // After an upgrade, the compiler that is running is no longer the one in the file. What
    // depends on a missing file is never stored.
    const bool was_replaced = file_stamp(toolchain_path()) != toolchain.stamp;
    depend(was_replaced ? toolchain_path().string() + " (deleted)" : toolchain.llvm.string());
    options.import.before_reading = depend;
    return toolchain.tools.compile(source, options);
  };
  return compile_with_cache(source, options, {toolchain_path(), compile}, *folder);
}

std::string read_declaration(const Source& source) {
  const auto folder = CacheFolder::from_environment();
  const auto read = [&] { return load_toolchain().tools.declaration(source); };
  return folder ? describe_with_cache(source, toolchain_path(), read, *folder) : read();
}

std::set<std::string> read_onnx_operators(bool use_cache) {
  const auto folder = use_cache ? CacheFolder::from_environment() : std::nullopt;
  const auto read = [] { return load_toolchain().tools.onnx_operators(); };
  const Source key{.bytes = std::as_bytes(std::span("the ONNX operators"))};
  std::istringstream names(folder ? describe_with_cache(key, toolchain_path(), read, *folder)
                                  : read());
  return {std::istream_iterator<std::string>(names), {}};
}

}  // namespace gw
