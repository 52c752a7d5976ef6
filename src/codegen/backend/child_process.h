// Runs a part of LLVM that can't be used twice in one process.
#pragma once

#include <functional>
#include <string>

namespace gw::codegen {

// What `work` gives in a copy of this process. The caller must hold none of LLVM's locks.
std::string in_child_process(const std::function<std::string()>& work);

}  // namespace gw::codegen
