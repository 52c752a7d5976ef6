#include "tools/model/importers.h"

#include "base/mapped_file.h"
#include "import/onnx/import.h"
#include "import/tensorflow/file_kind.h"
#include "import/tensorflow/import.h"

namespace gw {
namespace {

bool is_tensorflow(const std::filesystem::path& path) {
  return tensorflow::is_tensorflow_file(MappedFile(path).bytes());
}

}  // namespace

Graph import_model(const std::filesystem::path& path, const ImportOptions& options) {
  return is_tensorflow(path) ? import_tensorflow(path, options) : import_onnx(path, options);
}

Graph import_model(std::span<const std::byte> bytes, const ImportOptions& options) {
  return tensorflow::is_tensorflow_file(bytes) ? import_tensorflow(bytes, options)
                                               : import_onnx(bytes, options);
}

ModelSummary summarise_model(const std::filesystem::path& path) {
  return is_tensorflow(path) ? summarise_tensorflow(path) : summarise_onnx(path);
}

}  // namespace gw
