#include "import/onnx/external_data.h"

#include <algorithm>
#include <span>
#include <vector>

#include "base/error.h"
#include "import/common/file_kind.h"

namespace gw::onnx {
namespace {

namespace fs = std::filesystem;

bool is_inside(const fs::path& file, const fs::path& folder) {
  return std::mismatch(folder.begin(), folder.end(), file.begin(), file.end()).first ==
         folder.end();
}

// The folder that the model is named in, then that of each link on the way to its real file.
std::vector<fs::path> folders_of(const fs::path& model) {
  std::vector<fs::path> folders;
  for (fs::path file = fs::absolute(model);; file = folders.back() / fs::read_symlink(file)) {
    if (!fs::exists(file)) fail("can't find {}", model.string());  // Throws for a cycle of links.
    folders.push_back(fs::canonical(file.parent_path()));
    if (!fs::is_symlink(file)) return folders;
  }
}

// In a Hugging Face cache, a file lies either in CACHE/models--owner--name/blobs, or in a folder of
// CACHE/blobs, which all repositories share. Gives the latter for a folder of either kind.
std::optional<fs::path> blob_store_of(const fs::path& folder) {
  fs::path parent = folder.parent_path();
  if (parent.filename() == "blobs") return parent;
  const bool is_repository = parent.filename().string().find("--") != std::string::npos;
  if (folder.filename() == "blobs" && is_repository) return parent.parent_path() / "blobs";
  return std::nullopt;
}

}  // namespace

fs::path find_external_data(const fs::path& model, const std::string& location) try {
  const std::vector<fs::path> folders = folders_of(model);
  std::vector<fs::path> allowed = folders;
  // Only links may lead from one folder of a store to another, and never the model's own words.
  const fs::path stated(location);
  if (stated.is_relative() && std::ranges::count(stated, fs::path("..")) == 0) {
    for (const fs::path& folder : std::span(folders).subspan(1)) {
      if (const auto store = blob_store_of(folder)) allowed.push_back(*store);
    }
  }
  for (const fs::path& folder : folders) {
    fs::path file = fs::weakly_canonical(folder / stated);
    if (std::ranges::none_of(allowed,
                             [&](const fs::path& root) { return is_inside(file, root); })) {
      fail("the external data '{}' lies outside the model's folder", location);
    }
    if (fs::exists(file)) return file;
  }
  fail("the external data '{}' is missing; it belongs in {}", location, folders[0].string());
} catch (const fs::filesystem_error& error) {
  fail("can't reach the external data '{}': {}", location, error.code().message());
}

std::shared_ptr<const MappedFile> ExternalData::open(const std::string& location) {
  if (!model_) fail("its data is in the file '{}', so give the model by its path", location);
  if (const auto known = files_.find(location); known != files_.end()) return known->second;
  if (before_opening_) before_opening_(location);
  auto file = std::make_shared<const MappedFile>(find_external_data(*model_, location));
  if (is_lfs_pointer(file->bytes())) {
    fail("the external data '{}' is {}", location, describe_non_model(file->bytes()));
  }
  return files_[location] = std::move(file);
}

}  // namespace gw::onnx
