// Takes a command's program from the compile cache, which the libraries share.
#pragma once

#include <memory>
#include <optional>

#include "tools/cache/cache_folder.h"
#include "tools/model/model.h"

namespace gw::cli {

// Nothing if the cache is off, or has no part in such a model.
std::optional<CacheFolder> cache_for(const Source& source, const ModelOptions& options);

// These compile only if the folder lacks the program. The first then imports nothing either.
WeldFile compile_or_find(const Source& source, const ModelOptions& options,
                         const CacheFolder& folder);
std::shared_ptr<Model> open_model(const Source& source, const ModelOptions& options,
                                  const CacheFolder& folder);

}  // namespace gw::cli
