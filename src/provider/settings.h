// What a session's options ask of the provider.
#pragma once

#include <filesystem>
#include <map>
#include <string>

#include "tools/model/model.h"

namespace gw::provider {

struct ContextSettings {
  bool saves = false;
  bool embeds = false;
  std::filesystem::path model;  // Where the precompiled model goes or lies, if that is given.
  std::string node_prefix;
};

struct Settings {
  ModelOptions options;
  bool uses_cache = true;
  bool may_spin = true;  // Whether workers may wait for the next run without sleeping.
  ContextSettings context;
};

// From the session's configuration entries. An unknown or bad option of ours is an Error.
Settings read_settings(const std::map<std::string, std::string>& entries);

}  // namespace gw::provider
