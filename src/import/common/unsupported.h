// The one error that lists all of a model's unsupported operators.
#pragma once

#include <map>
#include <string>
#include <vector>

namespace gw {

// `users` holds the names of the nodes of each unsupported type. Returns only if it is empty.
void refuse_operators(const std::map<std::string, std::vector<std::string>>& users);

}  // namespace gw
