// A vendor's library, found when it is first needed, so that nothing links against it.
#pragma once

#include <dlfcn.h>

#include <initializer_list>
#include <string>

#include "base/error.h"

namespace gw::gpu {

class DriverLibrary {
 public:
  // Takes one of `files` that the process already has, or else the first that loads. It is never
  // unloaded: drivers leave threads behind.
  DriverLibrary(std::string api, std::initializer_list<const char*> files);

  const std::string& api() const { return api_; }

  // Null if it is missing.
  template <typename Function>
  Function* find_optional(const char* name) const {
    return reinterpret_cast<Function*>(dlsym(handle_, name));
  }
  template <typename Function>
  Function* find(const char* name) const {
    auto* function = find_optional<Function>(name);
    if (!function) fail_as_too_old(name);
    return function;
  }

  // A forked child has none of the driver's threads, so any call there may hang.
  bool is_inherited() const;
  void require_own_process() const;

  [[noreturn]] void fail_as_too_old(const char* function) const;
  [[noreturn]] void fail_to_allocate(size_t bytes) const;

 private:
  std::string api_;
  void* handle_ = nullptr;
  int forks_;
};

}  // namespace gw::gpu
