#include "tools/model/source.h"

#include <algorithm>

#include "base/mapped_file.h"
#include "import/common/context.h"
#include "import/tensorflow/file_kind.h"

namespace gw {

std::string Source::name() const { return bytes ? std::string(in_memory) : path.string(); }

bool Source::is_weld() const {
  if (bytes) return has_weld_magic(*bytes);
  tensorflow::refuse_saved_model_folder(path);
  return has_weld_magic(MappedFile(path).bytes());
}

WeldFile Source::read_weld(bool check_weights) const {
  if (!bytes) return gw::read_weld(path, check_weights);
  const Pages image(bytes->size());
  std::ranges::copy(*bytes, image.bytes().begin());
  return gw::read_weld(image, check_weights);
}

}  // namespace gw
