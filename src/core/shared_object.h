// A shared library in memory. It is never unloaded: arrays, states and executors may point into it, and
// dlclose cannot be relied on anyway.
#pragma once

#include <dlfcn.h>

#include <string>

#include "error.h"
#include "native_call.h"

namespace opsmith {

class SharedObject {
 public:
  explicit SharedObject(const std::string& path) {
    const CapturedOutput output;  // static initialisers may print
    // Local, so that libraries cannot take each other's symbols. Now, so that a missing symbol is an error
    // here and not the end of the process later.
    handle_ = dlopen(path.c_str(), RTLD_NOW | RTLD_LOCAL);
    if (!handle_) throw Error(dlerror());
  }

  // Null if there is no such symbol.
  template <typename Function = void>
  Function* find(const char* name) const {
    return reinterpret_cast<Function*>(dlsym(handle_, name));
  }

 private:
  void* handle_;
};

}  // namespace opsmith
