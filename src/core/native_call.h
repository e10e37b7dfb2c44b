// What surrounds a call into an operator's native code.
#pragma once

#include <Python.h>

#include <mutex>

namespace opsmith {

// Lets other Python threads run. Nothing in its scope may touch a Python object.
class WithoutGil {
 public:
  WithoutGil() : saved_(is_worth_releasing() ? PyEval_SaveThread() : nullptr) {}
  WithoutGil(const WithoutGil&) = delete;
  // Python ends a daemon thread that asks for the GIL during exit by unwinding its stack.
  ~WithoutGil() noexcept(false) {
    if (saved_) PyEval_RestoreThread(saved_);
  }

 private:
  // Releasing costs a good part of a small call, and gains nothing while Python has only one thread.
  static bool is_worth_releasing() {
    if (!PyGILState_Check()) return false;
    const PyThreadState* thread = PyThreadState_Get();
    return thread->prev || thread->next;
  }

  PyThreadState* saved_;
};

// A notebook shows what goes through Python's sys.stdout, and C++ writes past that, to the file descriptor.
// In this scope the descriptors lead to files in memory, whose text is then handed to Python. It does
// nothing until it is enabled, since it costs a dozen system calls. Create it while holding the GIL.
class CapturedOutput {
 public:
  static void enable(bool enabled);

  explicit CapturedOutput(bool wanted = true);
  CapturedOutput(const CapturedOutput&) = delete;
  ~CapturedOutput() noexcept(false);

 private:
  bool active_;
};

// MXNet never runs two extension computes at once, and libraries may rely on that. This lock also guards
// their message queues and the random states. Never ask for the GIL while holding it.
std::mutex& extension_mutex();

// Releases the GIL, and then holds that lock.
struct ExtensionLock {
  explicit ExtensionLock(bool wanted = true) : lock(extension_mutex(), std::defer_lock) {
    if (wanted) lock.lock();
  }

  WithoutGil without_gil;
  std::unique_lock<std::mutex> lock;
};

}  // namespace opsmith
