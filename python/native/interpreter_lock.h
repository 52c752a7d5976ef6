// Runs C++ work while other Python threads go on.
#pragma once

#include <Python.h>
#include <unistd.h>

#include <memory>
#include <string_view>

namespace gw::python {

// Python ends a daemon thread that wants the lock back while the interpreter exits, by unwinding
// its stack. That would free Python objects without the lock, so the thread waits for the exit.
inline void take_lock_back(PyThreadState* state) {
  try {
    PyEval_RestoreThread(state);
  } catch (...) {
    while (true) pause();
  }
}

// Runs Python's signal handlers now and then, and throws what they raise, as for Ctrl-C.
void check_signals(std::string_view activity, int64_t done, int64_t total);
// Starts the wait for the next check, so that short work never takes the lock back.
void postpone_signal_check();

// `work` must not touch Python objects.
template <typename Work>
auto without_gil(const Work& work) {
  postpone_signal_check();
  const std::unique_ptr<PyThreadState, decltype(&take_lock_back)> released(PyEval_SaveThread(),
                                                                           take_lock_back);
  return work();
}

}  // namespace gw::python
