#include "format/writer.h"

#include <algorithm>
#include <cstring>

#include "format/atomic_file.h"
#include "format/layout.h"
#include "format/plan_codec.h"

namespace gw {
namespace {

using Fill = std::function<void(std::span<std::byte> zeroed)>;
// Has `fill` produce one part of the file.
using Destination = std::function<void(weld::Section, const Fill& fill)>;

class Writer {
 public:
  explicit Writer(const Package& package) : package_(package), target_(package.machine) {
    for (const std::string& feature : package.features) target_ += ' ' + feature;
    std::vector<uint64_t> weight_bytes;
    uint64_t total = 0;
    for (const Weight& weight : package.weights) {
      weight_bytes.push_back(weight.bytes);
      total += align_up(weight.bytes, cache_line_bytes);
    }
    plan_ = encode_plan(package.plan, std::move(weight_bytes));
    header_.target = {sizeof(weld::Header), target_.size()};
    header_.plan = {align_up(header_.target.end(), cache_line_bytes), plan_.size()};
    header_.code = {align_up(header_.plan.end(), cache_line_bytes), package.code.size()};
    header_.weights = {align_up(header_.code.end(), page_bytes), total};
  }

  size_t file_bytes() const { return header_.weights.end(); }

  // The front comes last, because it holds the checksum of the weights.
  void write(const Destination& destination, const Progress& progress) {
    weld::Checksum checksum;
    uint64_t done = 0;
    for (const Weight& weight : package_.weights) {
      progress("packing weights", static_cast<int64_t>(done),
               static_cast<int64_t>(header_.weights.bytes));
      const uint64_t padded = align_up(weight.bytes, cache_line_bytes);
      destination({header_.weights.offset + done, padded}, [&](std::span<std::byte> part) {
        weight.write(part.first(weight.bytes));
        checksum.add(part);
      });
      done += padded;
    }
    header_.weights_checksum = checksum.value();
    destination({0, header_.weights.offset}, [&](std::span<std::byte> part) { fill_front(part); });
  }

 private:
  void fill_front(std::span<std::byte> front) {
    std::ranges::copy(std::as_bytes(std::span(target_)), front.data() + header_.target.offset);
    std::ranges::copy(plan_, front.data() + header_.plan.offset);
    std::ranges::copy(package_.code, front.data() + header_.code.offset);
    std::memcpy(front.data(), &header_, sizeof(header_));
    header_.front_checksum = weld::front_checksum(front);
    std::memcpy(front.data(), &header_, sizeof(header_));
  }

  const Package& package_;
  std::string target_;
  std::vector<std::byte> plan_;
  weld::Header header_{.magic = weld::magic, .version = weld::format_version};
};

}  // namespace

Pages write_weld(const Package& package, const Progress& progress) {
  Writer writer(package);
  Pages image(writer.file_bytes());
  const auto in_place = [&](weld::Section section, const Fill& fill) {
    fill(image.bytes().subspan(section.offset, section.bytes));
  };
  writer.write(in_place, progress);
  return image;
}

void write_weld(const Package& package, const std::filesystem::path& path,
                const Progress& progress) {
  AtomicFile file(path);
  // Clearing memory takes less time than getting new pages.
  Pages buffer;
  const auto through_buffer = [&](weld::Section section, const Fill& fill) {
    if (section.bytes > buffer.bytes().size()) {
      buffer = {};
      buffer = Pages(section.bytes);
    } else {
      std::ranges::fill(buffer.bytes().first(section.bytes), std::byte{0});
    }
    fill(buffer.bytes().first(section.bytes));
    file.write(section.offset, buffer.bytes().first(section.bytes));
  };
  Writer(package).write(through_buffer, progress);
  file.commit();
}

}  // namespace gw
