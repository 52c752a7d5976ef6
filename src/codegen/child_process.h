// Runs a part of LLVM that can't be used twice in one process.
#pragma once

#include <functional>
#include <shared_mutex>
#include <string>

namespace gw::codegen {

// A thread holds this while it uses LLVM, so that no child starts with one of LLVM's locks taken.
using UsingLlvm = std::shared_lock<std::shared_mutex>;
UsingLlvm use_llvm();

// What `work` gives in a copy of this process.
std::string in_child_process(UsingLlvm& held, const std::function<std::string()>& work);

}  // namespace gw::codegen
