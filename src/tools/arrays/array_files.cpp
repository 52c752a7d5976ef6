#include "tools/arrays/array_files.h"

#include <zip.h>

#include <deque>
#include <memory>

#include "base/error.h"
#include "base/mapped_file.h"
#include "format/atomic_file.h"
#include "import/onnx/import.h"
#include "tools/arrays/npy.h"

namespace gw {
namespace {

constexpr std::string_view suffix = ".npy";

using Archive = std::unique_ptr<zip_t, decltype(&zip_discard)>;
using Source = std::unique_ptr<zip_source_t, decltype(&zip_source_free)>;

template <typename Action>
auto naming(std::string_view subject, const Action& action) {
  try {
    return action();
  } catch (const Error& error) {
    fail("{}: {}", subject, error.what());
  }
}

bool has_zip_magic(std::span<const std::byte> bytes) {
  return bytes.size() >= 2 && bytes[0] == std::byte{'P'} && bytes[1] == std::byte{'K'};
}

Source memory_source(std::span<const std::byte> bytes) {
  Source source(zip_source_buffer_create(bytes.data(), bytes.size(), 0, nullptr), zip_source_free);
  if (!source) throw std::bad_alloc();
  return source;
}

// Null if the source isn't a zip archive.
Archive open_archive(const Source& source, int flags) {
  Archive archive(zip_open_from_source(source.get(), flags, nullptr), zip_discard);
  if (archive) zip_source_keep(source.get());
  return archive;
}

Tensor read_entry(zip_t* archive, const zip_stat_t& entry) {
  const std::unique_ptr<zip_file_t, decltype(&zip_fclose)> file(
      zip_fopen_index(archive, entry.index, 0), zip_fclose);
  if (!file) fail("{}", zip_strerror(archive));
  // The stated size may be false, so memory is taken only as data comes. Reading to the end is
  // what checks the CRC.
  constexpr size_t piece = size_t{1} << 16;
  std::vector<std::byte> bytes;
  int64_t count = 0;
  do {
    const size_t end = bytes.size();
    bytes.resize(end + piece);
    count = zip_fread(file.get(), bytes.data() + end, piece);
    bytes.resize(end + std::max<int64_t>(count, 0));
  } while (count > 0 && bytes.size() <= entry.size);
  if (count < 0) fail("the data is damaged ({})", zip_file_strerror(file.get()));
  if (bytes.size() != entry.size) fail("the data is damaged (it isn't of its stated size)");
  return decode_npy(bytes);
}

NamedTensors decode_npz(std::span<const std::byte> bytes) {
  if (has_npy_magic(bytes)) {
    fail("expected a .npz archive of named arrays, but this is a single .npy array");
  }
  if (!has_zip_magic(bytes)) fail("expected a .npz archive, but this isn't a zip file");
  const Source source = memory_source(bytes);
  const Archive archive = open_archive(source, ZIP_RDONLY);
  if (!archive) fail("the archive is truncated or damaged");
  NamedTensors arrays;
  for (int64_t index = 0; index < zip_get_num_entries(archive.get(), 0); ++index) {
    zip_stat_t entry;
    if (zip_stat_index(archive.get(), index, ZIP_FL_ENC_RAW, &entry) != 0) {
      fail("{}", zip_strerror(archive.get()));
    }
    std::string name = entry.name;
    if (name.ends_with('/') || name.starts_with("__MACOSX/")) continue;  // Archivers add these.
    if (name.ends_with(suffix)) name.resize(name.size() - suffix.size());
    arrays[name] =
        naming(fmt::format("array '{}'", name), [&] { return read_entry(archive.get(), entry); });
  }
  return arrays;
}

// `content` must last until the archive is closed.
void add_entry(zip_t* archive, const std::string& name, const std::string& content) {
  constexpr uint16_t earliest_dos_date = 1 << 5 | 1;
  if (name.find('\0') != std::string::npos) fail("an array's name can't hold a zero byte");
  Source source = memory_source(std::as_bytes(std::span(content)));
  const int64_t index = zip_file_add(archive, name.c_str(), source.get(), ZIP_FL_ENC_GUESS);
  if (index < 0) fail("can't store '{}': {}", name, zip_strerror(archive));
  zip_source_keep(source.get());
  zip_set_file_compression(archive, index, ZIP_CM_STORE, 0);
  zip_file_set_dostime(archive, index, 0, earliest_dos_date, 0);
}

std::vector<std::byte> encode_npz(const NamedTensors& arrays) {
  if (arrays.empty()) fail("there are no arrays to write");
  const Source source = memory_source({});
  Archive archive = open_archive(source, ZIP_TRUNCATE);
  if (!archive) throw std::bad_alloc();
  std::deque<std::string> contents;
  for (const auto& [name, tensor] : arrays) {
    add_entry(archive.get(), name + std::string(suffix), contents.emplace_back(encode_npy(tensor)));
  }
  if (zip_close(archive.get()) != 0) fail("{}", zip_strerror(archive.get()));
  std::ignore = archive.release();  // Closing freed it.
  contents.clear();

  zip_stat_t written;
  ensure(zip_source_stat(source.get(), &written) == 0 && zip_source_open(source.get()) == 0,
         "can't reopen an archive in memory");
  std::vector<std::byte> bytes(written.size);
  ensure(zip_source_read(source.get(), bytes.data(), bytes.size()) == bytes.size(),
         "can't read an archive in memory");
  return bytes;
}

}  // namespace

Tensor read_array(const std::filesystem::path& path) {
  const MappedFile file(path);
  if (has_zip_magic(file.bytes())) {
    fail("{}: expected one array (.npy or ONNX .pb), but this is a .npz archive", path.string());
  }
  if (!has_npy_magic(file.bytes())) return read_onnx_tensor(path);
  return naming(path.string(), [&] { return decode_npy(file.bytes()); });
}

NamedTensors read_npz(const std::filesystem::path& path) {
  const MappedFile file(path);
  return naming(path.string(), [&] { return decode_npz(file.bytes()); });
}

void write_npz(const std::filesystem::path& path, const NamedTensors& arrays) {
  write_file(path, naming(path.string(), [&] { return encode_npz(arrays); }));
}

}  // namespace gw
