// The byte layout of a .weld file, shared by its reader and its writer.
#pragma once

#include <array>
#include <bit>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <new>
#include <span>

#include "format/hashing.h"

namespace gw::weld {

static_assert(std::endian::native == std::endian::little);

constexpr std::array<char, 8> magic{'\x89', 'W', 'E', 'L', 'D', '\r', '\n', '\x1a'};
constexpr uint64_t format_version = 4;

struct Section {
  uint64_t offset;
  uint64_t bytes;

  uint64_t end() const { return offset + bytes; }
};

struct Header {
  std::array<char, 8> magic;
  uint64_t front_checksum;  // From `version` up to the weights.
  uint64_t version;
  uint64_t weights_checksum;
  Section target;  // The machine and its CPU features, separated by spaces.
  Section plan;
  Section code;
  Section weights;  // Each is padded to a cache line. They end the file.
};
static_assert(sizeof(Header) == 96);

// `front` is all that comes before the weights.
inline uint64_t front_checksum(std::span<const std::byte> front) {
  const auto covered = front.subspan(offsetof(Header, version));
  return XXH3_64bits(covered.data(), covered.size());
}

class Checksum {
 public:
  Checksum() {
    if (!state_) throw std::bad_alloc();
    XXH3_64bits_reset(state_.get());
  }
  void add(std::span<const std::byte> bytes) {
    XXH3_64bits_update(state_.get(), bytes.data(), bytes.size());
  }
  uint64_t value() const { return XXH3_64bits_digest(state_.get()); }

 private:
  std::unique_ptr<XXH3_state_t, decltype(&XXH3_freeState)> state_{XXH3_createState(),
                                                                  &XXH3_freeState};
};

}  // namespace gw::weld
