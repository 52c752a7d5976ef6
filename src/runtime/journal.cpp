#include "runtime/journal.h"

#include <algorithm>

namespace gw {

void Journal::clear() {
  areas_.clear();
  entries_.clear();
}

const Journal::Area* Journal::find(void* block) const {
  const auto found = std::ranges::find(areas_, block, &Area::block);
  return found == areas_.end() ? nullptr : &*found;
}

void Journal::save(Device& device, const Area& area, Address at, int64_t bytes) {
  const int64_t start = at.offset % area.pitch;
  if (start >= area.live && start + bytes <= area.pitch) return;
  const int64_t used = entries_.empty() ? 0 : entries_.back().saved_at + entries_.back().bytes;
  device.copy(at, saved_.extend(device, used + bytes, used) + used, bytes);
  entries_.push_back({at, bytes, used});
}

void Journal::undo(Device& device) const {
  for (auto entry = entries_.rbegin(); entry != entries_.rend(); ++entry)
    device.copy(saved_.address() + entry->saved_at, entry->place, entry->bytes);
}

}  // namespace gw
