// Keeps a fork from copying a lock that another thread holds, as nothing in the child could free
// it. That covers mutexes, statics that are being initialised, and the insides of LLVM and the
// loader: a fork waits until no thread is in a DelayForks scope.
#pragma once

#include <pthread.h>

namespace gw {

// These nest. Code in one must not wait for a thread that might be forking, or call the user back.
class DelayForks {
 public:
  DelayForks();
  ~DelayForks();
  DelayForks(const DelayForks&) = delete;
  DelayForks& operator=(const DelayForks&) = delete;
};

// Suspends this thread's DelayForks scopes, at a point where it holds no lock.
class AllowForks {
 public:
  AllowForks();
  ~AllowForks();
  AllowForks(const AllowForks&) = delete;
  AllowForks& operator=(const AllowForks&) = delete;

 private:
  int depth_;
};

// Each shared library has a gate of its own. A fork that is under way doesn't know of one that is
// loaded meanwhile, so such a library takes its loader's gate before its first DelayForks.
using ForkGate = pthread_rwlock_t;
ForkGate& fork_gate();
// Only the first call counts.
void adopt_fork_gate(ForkGate& gate);

}  // namespace gw
