// Recognises the files that people mistake for models.
#pragma once

#include <cstddef>
#include <span>
#include <string>

namespace gw {

// What bytes that don't parse as a model seem to be, such as "an empty file".
std::string describe_non_model(std::span<const std::byte> bytes);
bool is_lfs_pointer(std::span<const std::byte> bytes);

}  // namespace gw
