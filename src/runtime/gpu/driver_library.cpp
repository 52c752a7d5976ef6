#include "runtime/gpu/driver_library.h"

#include <pthread.h>

namespace gw::gpu {
namespace {

// Only a new child writes it, which has one thread.
int forks_so_far = 0;
[[maybe_unused]] const int fork_handler = pthread_atfork(nullptr, nullptr, [] { ++forks_so_far; });

}  // namespace

DriverLibrary::DriverLibrary(std::string api, std::initializer_list<const char*> files)
    : api_(std::move(api)), forks_(forks_so_far) {
  // A second copy beside PyTorch's, say, wouldn't know the memory and the streams of the first.
  for (const char* file : files) {
    handle_ = dlopen(file, RTLD_NOW | RTLD_LOCAL | RTLD_NOLOAD);
    if (handle_) return;
  }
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

bool DriverLibrary::is_inherited() const { return forks_ != forks_so_far; }

void DriverLibrary::require_own_process() const {
  if (!is_inherited()) return;
  fail(
      "{} can't be used in a process that was forked after the driver had started. Start workers "
      "afresh, as Python's 'spawn' does, or load GPU programs only after the fork",
      api_);
}

void DriverLibrary::fail_as_too_old(const char* function) const {
  fail("the {} driver is too old: it has no function {}", api_, function);
}

void DriverLibrary::fail_to_allocate(size_t bytes) const {
  fail("there is not enough memory on the {} device for {} more bytes", api_, bytes);
}

}  // namespace gw::gpu
