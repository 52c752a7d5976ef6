#include "tools/tune/order.h"

#include <algorithm>
#include <cmath>
#include <limits>
#include <map>
#include <string_view>
#include <vector>

namespace gw {
namespace {

// The candidate with the fewest penalty points goes next.
constexpr double for_each_further_field = 1.5;
constexpr double for_a_tried_value = 1;
constexpr double for_each_tried_value_of_the_field = 0.25;
constexpr double for_twice_the_cost = 2;
constexpr double for_a_new_algorithm = -2;

std::vector<std::string_view> fields_of(std::string_view text) {
  std::vector<std::string_view> fields;
  for (size_t start = 0; start < text.size();) {
    const size_t end = std::min(text.find(", ", start), text.size());
    fields.push_back(text.substr(start, end - start));
    start = end + 2;
  }
  return fields;
}

// Of a field this leaves the name, and of a schedule the algorithm.
std::string without_numbers(std::string_view text) {
  std::string words(text);
  std::erase_if(words, [](char letter) { return letter >= '0' && letter <= '9'; });
  return words;
}

struct Explored {
  std::set<std::string> algorithms;
  std::map<std::string, std::set<std::string_view>> values;  // By the field's name.
};

double penalty(std::string_view text, const std::vector<std::string_view>& best,
               Explored& explored) {
  if (!explored.algorithms.contains(without_numbers(text))) return for_a_new_algorithm;
  double points = 0;
  int changed = 0;
  for (const std::string_view field : fields_of(text)) {
    if (std::ranges::count(best, field) > 0) continue;
    const std::set<std::string_view>& values = explored.values[without_numbers(field)];
    points += for_each_tried_value_of_the_field * static_cast<double>(values.size());
    if (values.contains(field)) points += for_a_tried_value;
    if (changed++ > 0) points += for_each_further_field;
  }
  return points;
}

}  // namespace

std::optional<size_t> next_candidate(std::span<const DescribedCandidate> candidates, size_t best,
                                     const std::set<size_t>& tried) {
  Explored explored;
  for (const size_t index : tried) {
    explored.algorithms.insert(without_numbers(candidates[index].text));
    for (const std::string_view field : fields_of(candidates[index].text))
      explored.values[without_numbers(field)].insert(field);
  }
  const std::vector<std::string_view> best_fields = fields_of(candidates[best].text);
  const double least_cost = candidates.front().cost;

  std::optional<size_t> next;
  double fewest = std::numeric_limits<double>::infinity();
  for (size_t index = 0; index < candidates.size(); ++index) {
    if (tried.contains(index)) continue;
    const auto& [text, cost] = candidates[index];
    const double doublings = least_cost > 0 ? std::log2(cost / least_cost) : 0;
    const double points = penalty(text, best_fields, explored) + for_twice_the_cost * doublings;
    if (next && points >= fewest) continue;
    next = index;
    fewest = points;
  }
  return next;
}

}  // namespace gw
