// Checks values under the schedules that a test names by their words.
#pragma once

#include "schedule/schedule.h"
#include "tests/support/compiled.h"

namespace gw {

inline std::string schedules(const Compiled& compiled) {
  std::string text;
  for (const Launch& launch : compiled.plan().launches) text += launch.schedule + "\n";
  return text;
}

// Checks the cheapest and the dearest of the candidates whose text has `words`.
inline void expect_values_with(const std::string& words, const std::string& text,
                               const std::vector<Bindings>& sizes = {{}}) {
  SCOPED_TRACE(text);
  for (const bool takes_dearest : {false, true}) {
    const auto pick = [&](const Kernel&, const ScheduleContext&,
                          const std::vector<Candidate>& all) {
      std::optional<size_t> found;
      for (size_t i = 0; i < all.size() && (takes_dearest || !found); ++i) {
        if (describe(all[i].schedule).find(words) != std::string::npos) found = i;
      }
      return found.value_or(0);
    };
    const Compiled compiled(text, {.pick_schedule = pick});
    ASSERT_THAT(schedules(compiled), testing::HasSubstr(words));
    SCOPED_TRACE(schedules(compiled));
    for (const Bindings& bindings : sizes) compiled.expect_values(compiled.inputs(bindings));
  }
}

}  // namespace gw
