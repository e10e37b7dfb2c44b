#include "native_call.h"

#include <pthread.h>
#include <sys/mman.h>
#include <unistd.h>

#include <cstdio>
#include <iostream>
#include <string>

namespace opsmith {
namespace {

// Standard output or standard error.
struct Stream {
  int descriptor;
  const char* python_name;
  int original = -1, buffer = -1;  // descriptors: where it led before, and the file in memory
  off_t already_read = 0;

  void divert() {
    if (buffer < 0) buffer = memfd_create("opsmith-output", MFD_CLOEXEC);
    original = dup(descriptor);
    dup2(buffer, descriptor);
  }

  void restore() {
    dup2(original, descriptor);
    close(original);
  }

  std::string take_text(bool still_diverted) {
    std::string text;
    char block[4096];
    for (ssize_t got; (got = pread(buffer, block, sizeof block, already_read)) > 0; already_read += got) {
      text.append(block, got);
    }
    if (!still_diverted && already_read > 0 && ftruncate(buffer, 0) == 0) {
      already_read = lseek(buffer, 0, SEEK_SET);
    }
    return text;
  }

  void show(const std::string& text) const {
    PyObject* file = PySys_GetObject(python_name);
    if (text.empty() || !file) return;
    PyObject *type, *value, *traceback;
    PyErr_Fetch(&type, &value, &traceback);  // a state may be destroyed while an exception is on its way
    if (PyObject* decoded = PyUnicode_DecodeUTF8(text.data(), text.size(), "replace")) {
      PyFile_WriteObject(decoded, file, Py_PRINT_RAW);
      Py_DECREF(decoded);
    }
    PyErr_Restore(type, value, traceback);
  }
};

// All guarded by the GIL. The descriptors belong to the process, so overlapping calls share one diversion.
bool capture_enabled = false;
int calls_capturing = 0;
Stream streams[] = {{STDOUT_FILENO, "stdout"}, {STDERR_FILENO, "stderr"}};

void flush_native_buffers() {
  std::cout.flush();
  std::clog.flush();
  std::fflush(stdout);
  std::fflush(stderr);
}

std::mutex* the_extension_mutex = new std::mutex;

// In a forked child, the lock may be held by a thread that is gone, and the buffers are the parent's.
[[maybe_unused]] const int fork_handler = pthread_atfork(nullptr, nullptr, [] {
  the_extension_mutex = new std::mutex;
  for (Stream& stream : streams) {
    if (calls_capturing > 0) stream.restore();
    if (stream.buffer >= 0) close(stream.buffer);
    stream = {stream.descriptor, stream.python_name};
  }
  calls_capturing = 0;
});

}  // namespace

void CapturedOutput::enable(bool enabled) { capture_enabled = enabled; }

CapturedOutput::CapturedOutput(bool wanted) : active_(wanted && capture_enabled && PyGILState_Check()) {
  if (!active_ || calls_capturing++ > 0) return;
  flush_native_buffers();
  for (Stream& stream : streams) stream.divert();
}

CapturedOutput::~CapturedOutput() noexcept(false) {
  if (!active_ || !PyGILState_Check()) return;
  flush_native_buffers();
  const bool still_diverted = --calls_capturing > 0;
  std::string texts[2];
  for (int i : {0, 1}) {
    if (!still_diverted) streams[i].restore();
    texts[i] = streams[i].take_text(still_diverted);
  }
  for (int i : {0, 1}) streams[i].show(texts[i]);
}

std::mutex& extension_mutex() { return *the_extension_mutex; }

}  // namespace opsmith
