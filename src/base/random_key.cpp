#include "base/random_key.h"

#include <unistd.h>

#include <cerrno>
#include <system_error>

#include "base/error.h"

namespace gw {

// Asking for each run leaves no seed in memory for a forked child to repeat.
RandomKey random_key(const RandomState& state) {
  if (state.seed) return {*state.seed, *state.seed, state.run};
  uint64_t fresh = 0;
  if (getentropy(&fresh, sizeof(fresh)) != 0) {
    fail("can't get a random seed from the system, so give one: {}",
         std::generic_category().message(errno));
  }
  return {fresh, 0, state.run};
}

}  // namespace gw
