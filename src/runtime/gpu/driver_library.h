// A vendor's library, found when it is first needed, so that nothing links against it.
#pragma once

#include <dlfcn.h>

#include <initializer_list>
#include <string>

#include "base/error.h"

namespace gw::gpu {

class DriverLibrary {
 public:
  // Takes the first of `files` that loads. It is never unloaded: drivers leave threads behind.
  DriverLibrary(std::string api, std::initializer_list<const char*> files) : api_(std::move(api)) {
    std::string problem;
    for (const char* file : files) {
      handle_ = dlopen(file, RTLD_NOW | RTLD_LOCAL);
      if (handle_) return;
      if (problem.empty()) problem = dlerror();
    }
    fail(
        "the code is for {0}, but no {0} driver was found ({1}). Install one, or compile the model "
        "for the CPU",
        api_, problem);
  }

  const std::string& api() const { return api_; }

  template <typename Function>
  Function* find(const char* name) const {
    void* address = dlsym(handle_, name);
    if (!address) fail("the {} driver is too old: it has no function {}", api_, name);
    return reinterpret_cast<Function*>(address);
  }

  [[noreturn]] void fail_to_allocate(size_t bytes) const {
    fail("there is not enough memory on the {} device for {} more bytes", api_, bytes);
  }

 private:
  std::string api_;
  void* handle_ = nullptr;
};

}  // namespace gw::gpu
