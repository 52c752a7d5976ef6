#include "runtime/size_watch.h"

namespace gw {

SizeWatch::User SizeWatch::add(const Shape& sizes) {
  std::set<std::string> names;
  for (const Size& size : sizes) collect_symbols(size, names);
  const auto [known, is_new] = group_numbers_.try_emplace(std::move(names), groups_.size());
  if (is_new) {
    groups_.push_back({now_});
    for (const std::string& name : known->first) symbols_[name].groups.push_back(known->second);
  }
  return {known->second};
}

void SizeWatch::update(const Bindings& bindings) {
  ++now_;
  for (auto& [name, symbol] : symbols_) {
    const auto found = bindings.find(name);
    if (found == bindings.end() || found->second == symbol.value) continue;
    symbol.value = found->second;
    for (const size_t group : symbol.groups) groups_[group].changed_at = now_;
  }
}

}  // namespace gw
