#include "format/reader.h"

#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <cstring>
#include <sstream>
#include <system_error>

#include "base/error.h"
#include "base/mapped_file.h"
#include "format/layout.h"
#include "format/plan_codec.h"

namespace gw {
namespace {

using Bytes = std::span<const std::byte>;
using SumWeights = std::function<uint64_t(weld::Section)>;

[[noreturn]] void damaged(std::string_view reason) {
  fail("the file is damaged: {}. Copy or compile it again", reason);
}

Bytes part(Bytes bytes, weld::Section section) {
  if (section.offset > bytes.size() || section.bytes > bytes.size() - section.offset) {
    damaged("a section lies outside it");
  }
  return bytes.subspan(section.offset, section.bytes);
}

void require_length(Bytes bytes, uint64_t length) {
  if (bytes.size() >= length) return;
  fail("the file is truncated: expected at least {} bytes, but found {}", length, bytes.size());
}

weld::Header read_header(Bytes bytes) {
  if (!has_weld_magic(bytes)) fail("expected a .weld file, but this doesn't start like one");
  require_length(bytes, sizeof(weld::Header));
  weld::Header header{};
  std::memcpy(&header, bytes.data(), sizeof(header));
  if (header.version > weld::format_version) {
    fail(
        "the file has format version {}, but this graphweld reads up to version {}. Upgrade "
        "graphweld, or compile the model again",
        header.version, weld::format_version);
  }
  require_length(bytes, header.weights.offset);
  if (header.weights.offset < sizeof(header) ||
      weld::front_checksum(bytes.first(header.weights.offset)) != header.front_checksum) {
    damaged("its header, plan and code don't match their checksum");
  }
  require_length(bytes, header.weights.end());
  if (bytes.size() != header.weights.end()) {
    damaged(fmt::format("expected {} bytes, but found {}", header.weights.end(), bytes.size()));
  }
  if (header.plan.offset % cache_line_bytes != 0 || header.code.offset % cache_line_bytes != 0 ||
      header.weights.offset % page_bytes != 0) {
    damaged("a section is not aligned");
  }
  return header;
}

void read_target(Bytes text, WeldFile& file) {
  std::istringstream words({reinterpret_cast<const char*>(text.data()), text.size()});
  words >> file.machine;
  for (std::string feature; words >> feature;) file.features.push_back(feature);
}

void read_sections(WeldFile& file, const SumWeights& sum_weights) {
  const weld::Header header = read_header(file.bytes);
  const Bytes front = file.bytes.first(header.weights.offset);
  const Bytes weights = part(file.bytes, header.weights);
  if (sum_weights && sum_weights(header.weights) != header.weights_checksum) {
    damaged("its weights don't match their checksum");
  }
  read_target(part(front, header.target), file);
  file.code = part(front, header.code);
  StoredPlan stored = decode_plan(part(front, header.plan));
  file.plan = std::move(stored.plan);
  if (!stored.fallbacks.empty())
    file.fallbacks = std::make_shared<const std::vector<Fallback>>(std::move(stored.fallbacks));
  uint64_t offset = 0;
  for (const uint64_t bytes : stored.weight_bytes) {
    file.weights.push_back(part(weights, {offset, bytes}));
    offset += align_up(bytes, cache_line_bytes);
  }
}

WeldFile read(WeldFile file, const SumWeights& sum_weights) {
  try {
    read_sections(file, sum_weights);
  } catch (const Error& error) {
    fail("{}: {}", file.name, error.what());
  }
  return file;
}

uint64_t sum_through_buffer(int descriptor, weld::Section section) {
  std::vector<std::byte> buffer(size_t{128} << 10);
  weld::Checksum checksum;
  for (uint64_t offset = section.offset; offset < section.end();) {
    const size_t wanted = std::min<uint64_t>(buffer.size(), section.end() - offset);
    const ssize_t count = pread(descriptor, buffer.data(), wanted, static_cast<off_t>(offset));
    if (count < 0 && errno == EINTR) continue;
    if (count < 0) fail("can't read the weights: {}", std::generic_category().message(errno));
    if (count == 0) fail("the file shrank while it was being read");
    checksum.add(std::span(buffer).first(count));
    offset += count;
  }
  return checksum.value();
}

}  // namespace

bool has_weld_magic(Bytes bytes) {
  return bytes.size() >= weld::magic.size() &&
         std::memcmp(bytes.data(), weld::magic.data(), weld::magic.size()) == 0;
}

WeldFile read_weld(const std::filesystem::path& path, bool check_weights) {
  const auto mapped = std::make_shared<const MappedFile>(path);
  const SumWeights sum = [&](weld::Section weights) {
    return sum_through_buffer(mapped->descriptor(), weights);
  };
  return read({.name = path.string(), .bytes = mapped->bytes(), .owner = mapped},
              check_weights ? sum : nullptr);
}

WeldFile read_weld(const Pages& image, bool check_weights) {
  return read_weld(image.bytes(), std::make_shared<const Pages>(image), check_weights);
}

WeldFile read_weld(Bytes bytes, std::shared_ptr<const void> owner, bool check_weights) {
  if (reinterpret_cast<uintptr_t>(bytes.data()) % cache_line_bytes != 0) {
    fail("expected a compiled model in memory aligned to {} bytes, but found the address {}",
         cache_line_bytes, static_cast<const void*>(bytes.data()));
  }
  const SumWeights sum = [&](weld::Section weights) {
    return XXH3_64bits(bytes.data() + weights.offset, weights.bytes);
  };
  return read({.name = "the compiled model", .bytes = bytes, .owner = std::move(owner)},
              check_weights ? sum : nullptr);
}

}  // namespace gw
