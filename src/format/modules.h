// The code section of a file for a GPU: a module for each kernel.
#pragma once

#include <cstddef>
#include <map>
#include <span>
#include <string>
#include <vector>

namespace gw {

// What the driver loads, by the name of the one function in it.
using Modules = std::map<std::string, std::string>;

std::vector<std::byte> encode_modules(const Modules& modules);
// Throws Error if the bytes aren't such a section.
Modules decode_modules(std::span<const std::byte> bytes);

}  // namespace gw
