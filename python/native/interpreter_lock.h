// Runs C++ work while other Python threads go on.
#pragma once

#include <Python.h>
#include <unistd.h>

#include <memory>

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

// `work` must not touch Python objects.
template <typename Work>
auto without_gil(const Work& work) {
  const std::unique_ptr<PyThreadState, decltype(&take_lock_back)> released(PyEval_SaveThread(),
                                                                           take_lock_back);
  return work();
}

}  // namespace gw::python
