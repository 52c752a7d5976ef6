// Tells TensorFlow's many kinds of file apart, by their content.
#pragma once

#include <cstddef>
#include <filesystem>
#include <span>

namespace gw::tensorflow {

// Also true for the kinds that can't be imported.
bool is_tensorflow_file(std::span<const std::byte> bytes);

// These throw an Error that says what was found instead, and how to get a frozen graph from it.
void expect_graph_def(std::span<const std::byte> bytes);
void refuse_saved_model_folder(const std::filesystem::path& path);

}  // namespace gw::tensorflow
