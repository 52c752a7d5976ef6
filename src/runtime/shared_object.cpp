#include "runtime/shared_object.h"

#include <dlfcn.h>
#include <sys/mman.h>
#include <unistd.h>

#include <cerrno>
#include <system_error>

#include "base/error.h"
#include "base/fork_gate.h"

namespace gw {

SharedObject::SharedObject(std::span<const std::byte> elf)
    : descriptor_(memfd_create("graphweld", MFD_CLOEXEC)) {
  const auto refuse = [&](const std::string& reason) {
    if (descriptor_ >= 0) close(descriptor_);
    fail("can't load the machine code: {}", reason);
  };
  if (descriptor_ < 0 || write(descriptor_, elf.data(), elf.size()) != elf.size()) {
    refuse(std::generic_category().message(errno));
  }
  const DelayForks loading;
  handle_ = dlopen(fmt::format("/proc/self/fd/{}", descriptor_).c_str(), RTLD_NOW | RTLD_LOCAL);
  if (!handle_) refuse(dlerror());
}

SharedObject::~SharedObject() {
  const DelayForks unloading;
  dlclose(handle_);
  close(descriptor_);
}

void* SharedObject::symbol(const std::string& name) const {
  void* address = dlsym(handle_, name.c_str());
  if (!address) fail("the machine code has no function named '{}'", name);
  return address;
}

}  // namespace gw
