#include "import/tensorflow/file_kind.h"

#include <algorithm>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "base/error.h"
#include "import/common/file_kind.h"

namespace gw::tensorflow {
namespace {

constexpr std::string_view expected = "expected a frozen TensorFlow graph";
constexpr std::string_view saved_model =
    "a SavedModel; freeze its signature with convert_variables_to_constants_v2";

std::string_view as_text(std::span<const std::byte> bytes) {
  return {reinterpret_cast<const char*>(bytes.data()), bytes.size()};
}

// If `text` opens with this protobuf field, moves to the field's content and gives its length.
std::optional<uint64_t> enter_field(std::string_view& text, int number) {
  constexpr int length_delimited = 2;
  if (!text.starts_with(static_cast<char>(number << 3 | length_delimited))) return std::nullopt;
  uint64_t length = 0;
  for (size_t i = 1; i < std::min<size_t>(text.size(), 6); ++i) {
    length |= static_cast<uint64_t>(text[i] & 0x7f) << (7 * (i - 1));
    if ((text[i] & 0x80) != 0) continue;
    text.remove_prefix(i + 1);
    return length;
  }
  return std::nullopt;
}

// A node, which opens with its name and its operator.
bool is_graph_def(std::string_view text) {
  if (!enter_field(text, 1)) return false;
  const std::optional<uint64_t> name_length = enter_field(text, 1);
  if (!name_length || *name_length > text.size()) return false;
  text.remove_prefix(*name_length);
  return enter_field(text, 2).has_value();
}

// Its facts, which open with a list of operators.
bool is_meta_graph(std::string_view text) {
  return enter_field(text, 1) && enter_field(text, 2) && enter_field(text, 1);
}

// The format's version, which is 1, and then a meta graph.
bool is_saved_model(std::string_view text) {
  if (!text.starts_with("\x08\x01")) return false;
  text.remove_prefix(2);
  return enter_field(text, 2) && enter_field(text, 1);
}

// Without the byte order mark, blank lines and comments that a text file may open with.
std::string_view first_words(std::string_view text) {
  if (text.starts_with("\xef\xbb\xbf")) text.remove_prefix(3);
  while (true) {
    text.remove_prefix(std::min(text.find_first_not_of(" \t\r\n"), text.size()));
    if (!text.starts_with('#')) return text;
    text.remove_prefix(std::min(text.find('\n'), text.size()));
  }
}

std::optional<std::string_view> describe_relative(std::string_view text) {
  constexpr std::string_view index_footer = "\x57\xfb\x80\x8b\x24\x75\x47\xdb";
  const std::string_view words = first_words(text);
  if (is_saved_model(text) || words.starts_with("saved_model_schema_version:")) return saved_model;
  if (text.ends_with(index_footer) || words.starts_with("model_checkpoint_path:")) {
    return "a checkpoint, which holds weights but no graph; restore the model and freeze it";
  }
  if (is_meta_graph(text)) {
    return "a checkpoint's meta graph, which holds no weights; restore the model and freeze it";
  }
  if (words.starts_with("node {") || words.starts_with("node{") || words.starts_with("node: {")) {
    return "a graph in text form (.pbtxt); write it with tf.io.write_graph(..., as_text=False)";
  }
  return std::nullopt;
}

}  // namespace

bool is_tensorflow_file(std::span<const std::byte> bytes) {
  return is_graph_def(as_text(bytes)) || describe_relative(as_text(bytes));
}

void expect_graph_def(std::span<const std::byte> bytes) {
  if (is_graph_def(as_text(bytes))) return;
  const std::optional<std::string_view> relative = describe_relative(as_text(bytes));
  fail("{}, but found {}", expected, relative ? std::string(*relative) : describe_non_model(bytes));
}

void refuse_saved_model_folder(const std::filesystem::path& path) {
  std::error_code unreadable;
  if (std::filesystem::exists(path / "saved_model.pb", unreadable)) {
    fail("{}: {}, but found {}", path.string(), expected, saved_model);
  }
}

}  // namespace gw::tensorflow
