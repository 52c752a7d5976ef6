#include "base/fork_gate.h"

#include <atomic>
#include <utility>

namespace gw {
namespace {

// A waiting fork goes first, or threads that take turns would keep it out for ever.
constexpr ForkGate open_gate = PTHREAD_RWLOCK_WRITER_NONRECURSIVE_INITIALIZER_NP;

ForkGate own_gate = open_gate;
std::atomic<ForkGate*> gate_in_use = &own_gate;
thread_local int scope_depth = 0;

[[maybe_unused]] const int fork_handlers =
    pthread_atfork([] { pthread_rwlock_wrlock(&own_gate); },
                   [] { pthread_rwlock_unlock(&own_gate); }, [] { own_gate = open_gate; });

// Gives the depth before.
int set_depth(int depth) {
  if (scope_depth == 0 && depth > 0) pthread_rwlock_rdlock(&fork_gate());
  if (scope_depth > 0 && depth == 0) pthread_rwlock_unlock(&fork_gate());
  return std::exchange(scope_depth, depth);
}

}  // namespace

DelayForks::DelayForks() { set_depth(scope_depth + 1); }
DelayForks::~DelayForks() { set_depth(scope_depth - 1); }

AllowForks::AllowForks() : depth_(set_depth(0)) {}
AllowForks::~AllowForks() { set_depth(depth_); }

ForkGate& fork_gate() { return *gate_in_use; }

void adopt_fork_gate(ForkGate& gate) {
  ForkGate* expected = &own_gate;
  gate_in_use.compare_exchange_strong(expected, &gate);
}

}  // namespace gw
