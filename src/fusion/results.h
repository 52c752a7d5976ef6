// Chooses the members that a group stores.
#pragma once

#include <set>

#include "fusion/group.h"
#include "fusion/options.h"
#include "fusion/uses.h"

namespace gw {

// Every member with a user outside the group is among these, or can be computed from them more
// cheaply than it could be stored. Members that none of them needs leave the group. Those that are
// `forced` will be stored anyway.
std::set<Value> choose_results(Group& group, const Uses& uses, const std::set<Value>& forced,
                               const FusionOptions& options);

}  // namespace gw
