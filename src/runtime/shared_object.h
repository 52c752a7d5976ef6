// Machine code loaded from memory.
#pragma once

#include <cstddef>
#include <span>
#include <string>

namespace gw {

class SharedObject {
 public:
  // Throws Error if the system won't load it.
  explicit SharedObject(std::span<const std::byte> elf);
  ~SharedObject();
  SharedObject(const SharedObject&) = delete;
  SharedObject& operator=(const SharedObject&) = delete;

  // Throws Error if there is no such symbol.
  void* symbol(const std::string& name) const;

 private:
  // Stays open: the loader knows an object by its path, which holds this number.
  int descriptor_;
  void* handle_ = nullptr;
};

}  // namespace gw
