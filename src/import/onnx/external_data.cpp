#include "import/onnx/external_data.h"

#include <algorithm>

#include "base/error.h"
#include "import/common/file_kind.h"

namespace gw::onnx {
namespace {

namespace fs = std::filesystem;

bool is_inside(const fs::path& file, const fs::path& folder) {
  return std::mismatch(folder.begin(), folder.end(), file.begin(), file.end()).first ==
         folder.end();
}

}  // namespace

fs::path find_external_data(const fs::path& model, const std::string& location) try {
  const fs::path stated = fs::canonical(fs::absolute(model).parent_path());
  const fs::path real = fs::canonical(model).parent_path();
  for (const fs::path& folder : {stated, real}) {
    fs::path file = fs::weakly_canonical(folder / location);
    if (!is_inside(file, stated) && !is_inside(file, real)) {
      fail("the external data '{}' lies outside the model's folder", location);
    }
    if (fs::exists(file)) return file;
  }
  fail("the external data '{}' is missing; it belongs in {}", location, stated.string());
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
