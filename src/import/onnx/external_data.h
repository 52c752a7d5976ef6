// Finds and maps the files beside a model that hold its weights.
#pragma once

#include <filesystem>
#include <map>
#include <memory>
#include <optional>
#include <string>

#include "base/mapped_file.h"

namespace gw::onnx {

class ExternalData {
 public:
  // A model in memory has no path, and so no external data.
  explicit ExternalData(std::optional<std::filesystem::path> model) : model_(std::move(model)) {}

  // Maps each file once. A model is untrusted, so after following links the file must lie in the
  // folder that the model was named in, or in the one that the model really lies in.
  std::shared_ptr<const MappedFile> open(const std::string& location);

 private:
  std::optional<std::filesystem::path> model_;
  std::map<std::string, std::shared_ptr<const MappedFile>> files_;
};

}  // namespace gw::onnx
