// Tells which sizes have changed, so that a run works out only those again. A decoder's length
// changes at every step, but few of its kernels depend on that.
#pragma once

#include <map>
#include <set>
#include <string>
#include <vector>

#include "base/size.h"

namespace gw {

class SizeWatch {
 public:
  // What has been worked out from some sizes.
  struct User {
    size_t group = 0;
    uint64_t done_at = 0;
  };

  User add(const Shape& sizes);
  // Symbols that the bindings lack count as they were.
  void update(const Bindings& bindings);
  bool is_stale(const User& user) const { return user.done_at < groups_[user.group].changed_at; }
  void mark_done(User& user) const { user.done_at = now_; }

 private:
  struct Symbol {
    int64_t value = -1;
    std::vector<size_t> groups;
  };
  struct Group {
    uint64_t changed_at;
  };

  std::map<std::string, Symbol> symbols_;
  std::map<std::set<std::string>, size_t> group_numbers_;
  std::vector<Group> groups_;
  uint64_t now_ = 1;
};

}  // namespace gw
