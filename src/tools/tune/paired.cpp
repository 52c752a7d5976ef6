#include "tools/tune/paired.h"

#include <algorithm>
#include <cmath>

namespace gw {
namespace {

double median(std::vector<double> samples) {
  std::ranges::sort(samples);
  return (samples[(samples.size() - 1) / 2] + samples[samples.size() / 2]) / 2;
}

}  // namespace

void PairedTimes::add(double before, double after) {
  before_.push_back(before);
  after_.push_back(after);
  ratios_.push_back(before > 0 ? after / before : 1);
}

double PairedTimes::before() const { return median(before_); }
double PairedTimes::after() const { return median(after_); }
double PairedTimes::ratio() const { return median(ratios_); }

bool PairedTimes::wins_by(double deviations) const {
  const auto pairs = static_cast<double>(ratios_.size());
  const auto wins = std::ranges::count_if(ratios_, [](double ratio) { return ratio < 1; });
  return static_cast<double>(wins) > (pairs + deviations * std::sqrt(pairs)) / 2;
}

}  // namespace gw
