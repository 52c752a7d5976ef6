#include "import/common/file_kind.h"

#include <algorithm>
#include <cctype>
#include <string_view>

namespace gw {
namespace {

std::string_view opening(std::span<const std::byte> bytes) {
  return {reinterpret_cast<const char*>(bytes.data()), std::min<size_t>(bytes.size(), 512)};
}

bool has_at(std::string_view head, size_t position, std::string_view mark) {
  return head.size() >= position && head.substr(position).starts_with(mark);
}

bool is_text(std::string_view head) {
  return std::ranges::all_of(head, [](unsigned char c) { return c >= ' ' || std::isspace(c); });
}

bool is_html(std::string_view head) {
  std::string lower(head);
  for (char& c : lower) c = static_cast<char>(std::tolower(static_cast<unsigned char>(c)));
  return lower.find("<html") != std::string::npos ||
         lower.find("<!doctype html") != std::string::npos;
}

// A model opens with its first field, the format's version, which is a small number.
bool opens_like_a_model(std::string_view head) {
  return head.size() >= 2 && head[0] == '\x08' && head[1] >= 1 && head[1] < 32;
}

}  // namespace

bool is_lfs_pointer(std::span<const std::byte> bytes) {
  return opening(bytes).starts_with("version https://git-lfs");
}

std::string describe_non_model(std::span<const std::byte> bytes) {
  const std::string_view head = opening(bytes);
  if (head.empty()) return "an empty file";
  if (is_lfs_pointer(bytes)) return "a Git LFS pointer; fetch the real file with `git lfs pull`";
  if (opens_like_a_model(head)) return "one that is truncated or damaged";
  if (head.starts_with("PK\x03\x04"))
    return "a zip archive, such as a PyTorch checkpoint or a Keras model";
  if (head.starts_with("\x1f\x8b")) return "a gzip archive; unpack it first";
  if (head.starts_with("\x80\x02") || head.starts_with("\x80\x04")) {
    return "a Python pickle, such as a PyTorch checkpoint";
  }
  if (head.starts_with("\x89HDF")) return "an HDF5 file, such as a Keras model";
  if (head.starts_with("\x93NUMPY")) return "a NumPy array";
  if (head.starts_with("GGUF")) return "a GGUF file";
  if (has_at(head, 4, "TFL3")) return "a TensorFlow Lite model";
  if (has_at(head, 4, "ORTM")) return "a model in ONNX Runtime's own format";
  if (is_html(head)) return "an HTML page; the download may have saved the page around the file";
  if (is_text(head)) return "a text file";
  if (has_at(head, 8, "{\"")) return "a safetensors file, which holds weights but no graph";
  return "data of an unknown kind";
}

}  // namespace gw
