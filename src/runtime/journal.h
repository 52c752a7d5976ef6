// Keeps what a run overwrites in a stream's memory, so that a run that fails can be undone.
#pragma once

#include <vector>

#include "runtime/device.h"

namespace gw {

class Journal {
 public:
  // Of every `pitch` bytes of the block, the first `live` hold the state.
  struct Area {
    void* block;
    int64_t pitch;
    int64_t live;
  };

  // Forgets all areas, and all that it has saved.
  void clear();
  void protect(const Area& area) { areas_.push_back(area); }
  // Null for a block that isn't protected.
  const Area* find(void* block) const;
  // Call this before the bytes are overwritten.
  void save(Device& device, const Area& area, Address at, int64_t bytes);
  void undo(Device& device) const;

 private:
  struct Entry {
    Address place;
    int64_t bytes;
    int64_t saved_at;
  };

  std::vector<Area> areas_;
  std::vector<Entry> entries_;
  DeviceMemory saved_;
};

}  // namespace gw
