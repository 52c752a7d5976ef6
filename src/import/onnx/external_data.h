// Finds and maps the files beside a model that hold its weights.
#pragma once

#include <filesystem>
#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <string>

#include "base/mapped_file.h"

namespace gw::onnx {

// A model is untrusted, so after following links the file must lie in the folder that the model was
// named in, or in one that the model's own links lead to, or in the blob store that holds those.
std::filesystem::path find_external_data(const std::filesystem::path& model,
                                         const std::string& location);

class ExternalData {
 public:
  using Observer = std::function<void(const std::string& location)>;

  // A model in memory has no path, and so no external data.
  explicit ExternalData(std::optional<std::filesystem::path> model, Observer before_opening = {})
      : model_(std::move(model)), before_opening_(std::move(before_opening)) {}

  // Maps each file once.
  std::shared_ptr<const MappedFile> open(const std::string& location);

 private:
  std::optional<std::filesystem::path> model_;
  Observer before_opening_;
  std::map<std::string, std::shared_ptr<const MappedFile>> files_;
};

}  // namespace gw::onnx
