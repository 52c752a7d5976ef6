// Times of two programs that ran by turns. A machine's drift hits both halves of a pair alike, so
// their ratios show differences that are far smaller than the drift.
#pragma once

#include <vector>

namespace gw {

class PairedTimes {
 public:
  void add(double before, double after);

  // These three are medians, and need at least one pair.
  double before() const;
  double after() const;
  double ratio() const;  // Below 1 if the second program is faster.

  // The sign test: whether the second program won more pairs than chance would give it, by so many
  // standard deviations.
  bool wins_by(double deviations) const;

 private:
  std::vector<double> before_;
  std::vector<double> after_;
  std::vector<double> ratios_;
};

}  // namespace gw
