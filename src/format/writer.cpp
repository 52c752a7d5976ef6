#include "format/writer.h"

#include <algorithm>
#include <cstring>
#include <deque>
#include <future>
#include <optional>
#include <set>
#include <thread>
#include <utility>

#include "format/atomic_file.h"
#include "format/layout.h"
#include "format/plan_codec.h"

namespace gw {
namespace {

constexpr size_t most_weights_ahead = 12;
// The weights that are being packed take at most so much memory, unless one alone needs more.
constexpr size_t most_bytes_ahead = uint64_t{64} << 20;
// A smaller weight is packed sooner than a thread starts.
constexpr uint64_t least_bytes_for_a_thread = 256 << 10;

// Where the parts of a file go.
class Destination {
 public:
  struct Place {
    std::span<std::byte> bytes;
    bool is_dirty;

    std::span<std::byte> cleared() const {
      if (is_dirty) std::ranges::fill(bytes, std::byte{0});
      return bytes;
    }
  };

  virtual ~Destination() = default;
  // Memory for a part, unless others must end first. Parts end in the order that they start.
  virtual std::optional<Place> start(weld::Section section) = 0;
  virtual void end(weld::Section section) = 0;
};

class Image final : public Destination {
 public:
  explicit Image(std::span<std::byte> zeroed) : bytes_(zeroed) {}

  std::optional<Place> start(weld::Section section) override {
    return Place{bytes_.subspan(section.offset, section.bytes), false};
  }
  void end(weld::Section /*section*/) override {}

 private:
  std::span<std::byte> bytes_;
};

// Clearing memory takes less time than getting new pages, so the parts go round one buffer.
class BufferedFile final : public Destination {
 public:
  BufferedFile(AtomicFile& file, size_t capacity) : file_(file), buffer_(capacity) {}

  std::optional<Place> start(weld::Section section) override {
    // The lowest free place leaves the most pages untouched.
    size_t offset = 0;
    for (const auto& [first, end] : busy_by_offset()) {
      if (offset + section.bytes <= first) break;
      offset = end;
    }
    if (offset + section.bytes > buffer_.bytes().size()) return std::nullopt;
    busy_.emplace_back(offset, offset + section.bytes);
    const size_t touched = std::exchange(touched_, std::max(touched_, offset + section.bytes));
    return Place{buffer_.bytes().subspan(offset, section.bytes), offset < touched};
  }

  void end(weld::Section section) override {
    file_.write(section.offset, buffer_.bytes().subspan(busy_.front().first, section.bytes));
    busy_.pop_front();
  }

 private:
  std::set<std::pair<size_t, size_t>> busy_by_offset() const {
    return {busy_.begin(), busy_.end()};
  }

  AtomicFile& file_;
  Pages buffer_;
  std::deque<std::pair<size_t, size_t>> busy_;
  size_t touched_ = 0;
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
  size_t largest_part() const {
    uint64_t largest = header_.weights.offset;
    for (const Weight& weight : package_.weights)
      largest = std::max<uint64_t>(largest, align_up(weight.bytes, cache_line_bytes));
    return largest;
  }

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
    const size_t most_ahead =
        std::clamp<size_t>(size_t{2} * std::thread::hardware_concurrency(), 2, most_weights_ahead);
    uint64_t offset = header_.weights.offset;
    for (const Weight& weight : package_.weights) {
      const weld::Section section{offset, align_up(weight.bytes, cache_line_bytes)};
      if (ahead.size() >= most_ahead) finish_one();
      std::optional<Destination::Place> place;
      while (!(place = destination.start(section))) finish_one();
      const auto pack = [&weight, place = *place] {
        weight.write(place.cleared().first(weight.bytes));
        return place.bytes;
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
    fill_front(destination.start(front).value().cleared());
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
  Writer writer(package);
  BufferedFile destination(file, std::max(writer.largest_part(), most_bytes_ahead));
  writer.write(destination, progress);
  file.commit();
}

}  // namespace gw
