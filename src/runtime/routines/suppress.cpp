#include "runtime/routines/suppress.h"

#include <algorithm>
#include <cmath>
#include <numeric>

namespace gw {
namespace {

// From any two opposite corners. A NaN reaches both ends, and so leaves the box without an area.
Box box_between(const float* corners) {
  const auto low = [](float lhs, float rhs) { return std::isnan(rhs) ? rhs : std::min(lhs, rhs); };
  const auto high = [](float lhs, float rhs) { return std::isnan(rhs) ? rhs : std::max(lhs, rhs); };
  return {low(corners[0], corners[2]), low(corners[1], corners[3]), high(corners[0], corners[2]),
          high(corners[1], corners[3])};
}

// Returns how many there are.
int64_t find_candidates(const float* scores, int64_t length, std::optional<float> score_to_beat,
                        Ranking<int32_t>& ranking) {
  ranking.reserve(length);
  Position* const positions = ranking.positions.data();
  int64_t count = length;
  if (score_to_beat) {
    const auto passes = [bar = *score_to_beat](float score) { return score > bar; };
    count = find_passing(scores, 0, length, passes, positions);
  } else {
    std::iota(positions, positions + length, Position{0});
  }
  // Gathering first lets the second loop vectorise.
  int32_t* const keys = ranking.keys.data();
  for (int64_t i = 0; i < count; ++i) keys[i] = std::bit_cast<int32_t>(scores[positions[i]]);
  for (int64_t i = 0; i < count; ++i) {
    const auto score = std::bit_cast<float>(keys[i]);
    keys[i] = ~key_of(std::isnan(score) ? -std::numeric_limits<float>::infinity() : score);
  }
  return count;
}

}  // namespace

void Suppressor::choose_in_row(const ScoredBoxes& boxes, int64_t row, Workspace& workspace) {
  Ranking<int32_t>& ranking = workspace.ranking;
  const int64_t candidates = find_candidates(boxes.scores + row * boxes.length, boxes.length,
                                             boxes.score_to_beat, ranking);
  const float* const corners = boxes.corners + row / boxes.classes * boxes.length * 4;
  const int64_t limit = std::min(boxes.limit, candidates);
  std::vector<Position>& chosen = chosen_[row];
  chosen.clear();
  workspace.kept.reset(boxes.most_overlap);
  // The limit is often reached early, so the candidates are put in order in growing batches.
  for (int64_t tried = 0, wanted = 2 * limit + block_length; tried < candidates; wanted *= 4) {
    const std::span<const Position> order = ranking.best(candidates, wanted);
    for (; tried < std::ssize(order); ++tried) {
      if (!workspace.kept.offer(box_between(corners + 4 * int64_t{order[tried]}))) continue;
      chosen.push_back(order[tried]);
      if (std::ssize(chosen) == limit) return;
    }
  }
}

int64_t Suppressor::choose(const ScoredBoxes& boxes, const HostThreads& threads) {
  check_row_length(boxes.length);
  const int64_t rows = boxes.limit > 0 && boxes.length > 0 ? boxes.batch * boxes.classes : 0;
  classes_ = boxes.classes;
  chosen_.resize(rows);
  room_in(workspaces_, threads.count());
  const double nanoseconds = 0.5 * static_cast<double>(rows * boxes.length);
  threads.share(rows, nanoseconds, [&](int64_t begin, int64_t end, int thread) {
    for (int64_t row = begin; row < end; ++row) choose_in_row(boxes, row, workspaces_[thread]);
  });
  int64_t count = 0;
  for (const std::vector<Position>& chosen : chosen_) count += std::ssize(chosen);
  return count;
}

void Suppressor::list(int64_t* triples) const {
  for (int64_t row = 0; row < std::ssize(chosen_); ++row) {
    const int64_t batch = row / classes_;
    for (const Position position : chosen_[row]) {
      *triples++ = batch;
      *triples++ = row - batch * classes_;
      *triples++ = position;
    }
  }
}

void suppress_ranked(const float* corners, std::span<const int64_t> candidates, int64_t length,
                     int64_t limit, float most_overlap, bool* marks) {
  KeptBoxes kept;
  for (const int64_t count : candidates) {
    kept.reset(most_overlap);
    for (int64_t i = 0; i < length; ++i, corners += 4) {
      *marks++ = i < count && kept.count() < limit &&
                 kept.offer({corners[0], corners[1], corners[2], corners[3]});
    }
  }
}

}  // namespace gw
