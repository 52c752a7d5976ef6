#include "format/writer.h"

#include <algorithm>
#include <cstring>
#include <deque>
#include <future>
#include <map>

#include "format/atomic_file.h"
#include "format/layout.h"
#include "format/plan_codec.h"

namespace gw {
namespace {

constexpr size_t most_weights_ahead = 12;
// Beyond one weight, those that are being packed take at most so much memory.
constexpr uint64_t most_bytes_ahead = uint64_t{64} << 20;
// A smaller weight is packed sooner than a thread starts.
constexpr uint64_t least_bytes_for_a_thread = 256 << 10;

// Where the parts of a file go.
class Destination {
 public:
  virtual ~Destination() = default;
  // Memory for a part, and whether it has to be cleared. Parts end in the order that they start.
  virtual std::pair<std::span<std::byte>, bool> start(weld::Section section) = 0;
  virtual void end(weld::Section section) = 0;
};

class Image final : public Destination {
 public:
  explicit Image(std::span<std::byte> zeroed) : bytes_(zeroed) {}

  std::pair<std::span<std::byte>, bool> start(weld::Section section) override {
    return {bytes_.subspan(section.offset, section.bytes), false};
  }
  void end(weld::Section /*section*/) override {}

 private:
  std::span<std::byte> bytes_;
};

// Clearing memory takes less time than getting new pages, so buffers are used again.
class BufferedFile final : public Destination {
 public:
  explicit BufferedFile(AtomicFile& file) : file_(file) {}

  std::pair<std::span<std::byte>, bool> start(weld::Section section) override {
    const auto spare = spare_.lower_bound(section.bytes);
    const bool is_reused = spare != spare_.end();
    if (is_reused) {
      busy_.push_back(std::move(spare_.extract(spare).mapped()));
    } else {
      spare_.clear();
      busy_.emplace_back(section.bytes);
    }
    return {busy_.back().bytes().first(section.bytes), is_reused};
  }

  void end(weld::Section section) override {
    const std::span<std::byte> bytes = busy_.front().bytes();
    file_.write(section.offset, bytes.first(section.bytes));
    spare_.emplace(bytes.size(), std::move(busy_.front()));
    busy_.pop_front();
  }

 private:
  AtomicFile& file_;
  std::deque<Pages> busy_;
  std::multimap<size_t, Pages> spare_;
};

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
    plan_ = encode_plan(package.plan, std::move(weight_bytes), package.fallbacks);
    header_.target = {sizeof(weld::Header), target_.size()};
    header_.plan = {align_up(header_.target.end(), cache_line_bytes), plan_.size()};
    header_.code = {align_up(header_.plan.end(), cache_line_bytes), package.code.size()};
    header_.weights = {align_up(header_.code.end(), page_bytes), total};
  }

  size_t file_bytes() const { return header_.weights.end(); }

  // Other threads pack the next weights while this one sums and stores them in order. The front
  // comes last, because it holds their checksum.
  void write(Destination& destination, const Progress& progress) {
    struct Packing {
      weld::Section section;
      std::future<std::span<std::byte>> bytes;
    };
    std::deque<Packing> ahead;
    weld::Checksum checksum;
    const auto finish_one = [&] {
      auto& [section, bytes] = ahead.front();
      progress("packing weights", static_cast<int64_t>(section.offset - header_.weights.offset),
               static_cast<int64_t>(header_.weights.bytes));
      checksum.add(bytes.get());
      destination.end(section);
      ahead.pop_front();
    };
    uint64_t offset = header_.weights.offset;
    for (const Weight& weight : package_.weights) {
      const weld::Section section{offset, align_up(weight.bytes, cache_line_bytes)};
      while (!ahead.empty() && (ahead.size() >= most_weights_ahead ||
                                section.end() - ahead.front().section.offset > most_bytes_ahead))
        finish_one();
      const auto pack = [&weight, memory = destination.start(section)] {
        if (memory.second) std::ranges::fill(memory.first, std::byte{0});
        weight.write(memory.first.first(weight.bytes));
        return memory.first;
      };
      const bool is_large = weight.bytes >= least_bytes_for_a_thread;
      ahead.push_back({section, std::async(is_large ? std::launch::async | std::launch::deferred
                                                    : std::launch::deferred,
                                           pack)});
      offset = section.end();
    }
    while (!ahead.empty()) finish_one();
    header_.weights_checksum = checksum.value();

    const weld::Section front{0, header_.weights.offset};
    const auto [bytes, is_dirty] = destination.start(front);
    if (is_dirty) std::ranges::fill(bytes, std::byte{0});
    fill_front(bytes);
    destination.end(front);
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
  Image destination(image.bytes());
  writer.write(destination, progress);
  return image;
}

void write_weld(const Package& package, const std::filesystem::path& path,
                const Progress& progress) {
  AtomicFile file(path);
  BufferedFile destination(file);
  Writer(package).write(destination, progress);
  file.commit();
}

}  // namespace gw
