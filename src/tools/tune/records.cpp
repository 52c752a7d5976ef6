// A file opens with the digest of the rest, which is JSON.
#include "tools/tune/records.h"

#include <fstream>
#include <nlohmann/json.hpp>

#include "base/error.h"
#include "format/atomic_file.h"
#include "tools/cache/digest.h"

namespace gw {
namespace {

namespace fs = std::filesystem;

struct Record {
  std::set<std::string> tried;
  std::string winner;  // Empty if nothing beat the untuned schedule.
  double untuned_time = 0;
  double best_time = 0;
};
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Record, tried, winner, untuned_time, best_time)

std::optional<Record> read_record(const fs::path& path) try {
  std::string checksum;
  std::string text;
  std::ifstream file(path);
  std::getline(file, checksum);
  std::getline(file, text, '\0');
  if (checksum != digest(text)) return std::nullopt;
  CacheFolder::touch(path);
  return nlohmann::json::parse(text).get<Record>();
} catch (const nlohmann::json::exception&) {
  return std::nullopt;
}

bool write_record(const fs::path& path, const Record& record) try {
  const std::string text = nlohmann::json(record).dump(1);
  const std::string whole = digest(text) + '\n' + text;
  write_file(path, std::as_bytes(std::span(whole)));
  return true;
} catch (const Error&) {
  return false;
}

}  // namespace

TuningRecords::TuningRecords(std::optional<CacheFolder> folder, std::string setting)
    : folder_(std::move(folder)), setting_(std::move(setting)) {
  if (folder_ && !folder_->prepare()) folder_.reset();
}

fs::path TuningRecords::path_of(const std::string& key) const {
  return folder_->path / (digest(setting_ + '\n' + key) + ".tuned");
}

void TuningRecords::recall(const std::string& key, TunedKernel& kernel) const {
  const std::optional<Record> record = folder_ ? read_record(path_of(key)) : std::nullopt;
  if (!record) return;
  for (size_t index = 0; index < kernel.candidates.size(); ++index) {
    const std::string& text = kernel.candidates[index].text;
    if (record->tried.contains(text)) kernel.tried.insert(index);
    if (text == record->winner) kernel.best = index;
  }
  kernel.untuned_time = record->untuned_time;
  kernel.best_time = record->best_time;
}

void TuningRecords::remember(const std::string& key, const TunedKernel& kernel) const {
  if (!folder_) return;
  Record ours{.untuned_time = kernel.untuned_time, .best_time = kernel.best_time};
  for (const size_t index : kernel.tried) ours.tried.insert(kernel.candidates[index].text);
  if (kernel.best != 0) ours.winner = kernel.candidates[kernel.best].text;

  const fs::path path = path_of(key);
  const CacheLock lock(*folder_, path.stem().string());
  Record theirs = read_record(path).value_or(Record());
  const bool has_rival = !theirs.winner.empty() && !ours.tried.contains(theirs.winner);
  if (has_rival && ours.winner.empty()) {
    std::swap(ours, theirs);
  } else if (has_rival) {
    theirs.tried.erase(theirs.winner);  // So that a later search sets it against ours.
  }
  ours.tried.merge(theirs.tried);
  write_record(path, ours);
}

void TuningRecords::mark(const std::string& key) const {
  if (folder_) write_record(path_of(key), {});
}

bool TuningRecords::is_marked(const std::string& key) const {
  return folder_ && read_record(path_of(key));
}

void TuningRecords::trim() const {
  if (folder_) folder_->trim();
}

}  // namespace gw
