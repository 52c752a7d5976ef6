#include "import/common/unsupported.h"

#include <fmt/format.h>

#include "base/error.h"

namespace gw {

void refuse_operators(const std::map<std::string, std::vector<std::string>>& users) {
  if (users.empty()) return;
  std::vector<std::string> entries;
  for (const auto& [type, names] : users) {
    const std::string others =
        names.size() > 1 ? fmt::format(" and {} more", names.size() - 1) : "";
    entries.push_back(fmt::format("{} (node '{}'{})", type, names.front(), others));
  }
  fail("unsupported operator{}: {}", users.size() > 1 ? "s" : "", fmt::join(entries, ", "));
}

}  // namespace gw
