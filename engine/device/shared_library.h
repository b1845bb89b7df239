#pragma once

#include <dlfcn.h>

#include <string>

namespace tensorhold {

/// A library that is loaded when it is first needed, and stays until the process ends.
class SharedLibrary {
 public:
  explicit SharedLibrary(const std::string& file) : handle_(dlopen(file.c_str(), RTLD_NOW)) {}

  /// False if the library is not installed, or lacks the function.
  template <class Function>
  bool find(Function*& function, const char* name) const {
    function = handle_ == nullptr ? nullptr : reinterpret_cast<Function*>(dlsym(handle_, name));
    return function != nullptr;
  }

 private:
  void* handle_;
};

}  // namespace tensorhold
