// LLVM's part: optimisation and code generation for a target.
#pragma once

#include <span>
#include <string>
#include <string_view>

#include "codegen/codegen.h"

namespace gw::codegen {

struct ObjectFile {
  std::string bytes;
  std::string assembly;
};

ObjectFile compile_function(const Function& function, const Target& target, bool keep_assembly);

// An object that defines empty functions, for a library that stands in for the system's at link
// time.
std::string compile_stubs(std::span<const std::string_view> names, const Target& target);

}  // namespace gw::codegen
