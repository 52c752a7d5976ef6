#include "cli/cached_model.h"

#include <dlfcn.h>

#include "tools/cache/cache.h"

namespace gw::cli {
namespace {

// The model is null where the program was found.
struct Cached {
  WeldFile program;
  std::shared_ptr<Model> model;
};

Cached through_cache(const Source& source, ModelOptions options, const CacheFolder& folder) {
  std::shared_ptr<Model> model;
  const auto compile = [&](const CachedCompiler::Depend& depend) {
    depend(library_holding(dlsym(RTLD_DEFAULT, "LLVMContextCreate")).string());
    // The model may be imported again once the cache's entry has gone.
    const auto listener = std::make_shared<CachedCompiler::Depend>(depend);
    options.import.before_reading = [weak = std::weak_ptr(listener),
                                     own = options.import.before_reading](const std::string& file) {
      if (own) own(file);
      if (const auto alive = weak.lock()) (*alive)(file);
    };
    model = std::make_shared<Model>(source, options);
    return std::shared_ptr<const Package>(model, &model->compilation().package);
  };
  static const char within_this_library = 0;
  WeldFile program =
      compile_with_cache(source, options, {library_holding(&within_this_library), compile}, folder);
  program.name = source.name();
  return {std::move(program), std::move(model)};
}

}  // namespace

std::optional<CacheFolder> cache_for(const Source& source, const ModelOptions& options) {
  if (source.is_weld() || options.tune || options.backend == Backend::Reference)
    return std::nullopt;
  return CacheFolder::from_environment();
}

WeldFile compile_or_find(const Source& source, const ModelOptions& options,
                         const CacheFolder& folder) {
  return through_cache(source, options, folder).program;
}

std::shared_ptr<Model> open_model(const Source& source, const ModelOptions& options,
                                  const CacheFolder& folder) {
  auto [program, model] = through_cache(source, options, folder);
  if (!model) model = std::make_shared<Model>(source, options);
  model->use_compiled(std::move(program));
  return model;
}

}  // namespace gw::cli
