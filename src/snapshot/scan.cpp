#include "snapshot/scan.hpp"

#include <unistd.h>

#include <algorithm>

#include "base/error.hpp"
#include "base/files.hpp"
#include "base/paths.hpp"
#include "snapshot/recheck.hpp"

namespace sortie {
namespace {

struct Tally {
  std::string name;
  int64_t bytes = 0;
  int64_t entries = 0;
  bool whole = true;
};

class Scanner {
 public:
  Scanner(Filter& filter, const ScanOptions& options) : filter_(filter), options_(options) {}

  Scan run(int folder, const Node& previous) {
    recheck_ = {folder, previous};
    scan_entries(folder, "", scan_.root, &previous, 0);
    if (survey_end_) throw refusal();
    return std::move(scan_);
  }

 private:
  bool scan_entries(int folder, const std::string& path, Node& node, const Node* old,
                    size_t depth) {
    const Strings names = recheck_.list(folder, old, path);
    if (!filter_.enter(folder, path, names)) return false;
    bool unchanged = old != nullptr;
    if (!survey_end_) node.children.reserve(names.size());
    for (const std::string& name : names) {
      if (depth == 0) {
        begin_tally(name, static_cast<size_t>(&names.back() - &name) + 1);
      } else if (survey_end_ && Steady::now() > entry_end_) {
        tallies_.back().whole = false;
        break;
      }
      const Node* before = old != nullptr ? old->child(name, node.children.size()) : nullptr;
      auto child = scan_entry(folder, name, join_path(path, name), before, depth);
      if (!child || survey_end_) continue;
      unchanged = unchanged && before != nullptr && before->entry == child->entry;
      node.children.push_back(std::move(*child));
    }
    if (unchanged && old->children.size() == node.children.size()) {
      node.entry.content = old->entry.content;
    }
    if (node.children.size() == names.size()) node.stamp = recheck_.stamp_for(old);
    return filter_.leave(node.children.empty());
  }

  std::optional<Node> scan_entry(int folder, const std::string& name, const std::string& path,
                                 const Node* before, size_t depth) {
    // The rules may have changed for what is in a folder.
    if (recheck_.is_intact(before) && !before->is(EntryType::folder)) {
      if (!filter_.admits(path, false)) return std::nullopt;
      count(*before);
      return *before;
    }
    const auto status = status_at(folder, name);
    if (!status) return unreadable(system_error("examine", path));
    if (!filter_.admits(path, S_ISDIR(status->st_mode))) return std::nullopt;
    Node node{.entry = {.name = name}};
    if (S_ISREG(status->st_mode)) {
      describe_file(node, *status, before);
    } else if (S_ISLNK(status->st_mode)) {
      auto target = link_target(folder, name);
      if (!target) return unreadable(system_error("read the link", path));
      node.entry.type = EntryType::link;
      node.entry.target = std::move(*target);
    } else if (!S_ISDIR(status->st_mode)) {
      scan_.skipped.push_back(
          fmt::format("{} ({})", printable(path), special_kind(status->st_mode)));
      return std::nullopt;
    }

    if (node.is(EntryType::folder)) {
      node.entry.mode = (status->st_mode & 0777) | 0700;
      if (!scan_subfolder(folder, path, node, before, depth + 1)) return std::nullopt;
    }
    count(node);
    return node;
  }

  bool scan_subfolder(int parent, const std::string& path, Node& node, const Node* before,
                      size_t depth) {
    if (depth >= deepest_folder) {
      unreadable({Code::too_large,
                  fmt::format("{} lies more than {} folders deep", quote(path), deepest_folder)});
      return false;
    }
    const Fd folder = try_open_subfolder(parent, node.entry.name);
    if (!folder) {
      unreadable(system_error("open the folder", path));
      return false;
    }
    node.entry.content.kind = ObjectKind::tree;
    const bool was_folder = before != nullptr && before->is(EntryType::folder);
    return scan_entries(folder.get(), path, node, was_folder ? before : nullptr, depth);
  }

  void describe_file(Node& node, const struct stat& status, const Node* before) {
    const Stamp stamp = stamp_of(status);
    if (before != nullptr && before->stamp == stamp) {
      node = *before;
      return;
    }
    node.entry.type = EntryType::file;
    node.entry.mode = (status.st_mode & 0777) | 0600;
    node.entry.content = {.size = status.st_size};

    node.stamp = trusted_stamp(status, start_);
    scan_.unread += {status.st_size};
  }

  std::nullopt_t unreadable(const Error& error) {
    if (error.code() == Code::not_found || survey_end_) return std::nullopt;
    throw error.hint("mend that, or leave it out with a .sortieignore file");
  }

  void count(const Node& node) {
    const int64_t bytes = node.is(EntryType::file) ? node.entry.content.size : 0;
    scan_.size += {bytes};
    if (!node.is(EntryType::folder)) ++scan_.files;
    ++entries_;
    tallies_.back().bytes += bytes;
    ++tallies_.back().entries;
    if (survey_end_ || !options_.limits) return;
    if (scan_.size > options_.limits->code_size || entries_ > options_.limits->code_files) {
      too_many_ = entries_ > options_.limits->code_files;
      survey_end_ = Steady::now() + 1s;
      entry_end_ = Steady::now() + 200ms;
    }
  }

  // Past a limit, the scan goes on only to find the largest entries, each for a share of the time.
  void begin_tally(const std::string& name, size_t left) {
    if (tallies_.size() > 1000) keep_largest(5);
    tallies_.push_back({name});
    if (survey_end_)
      entry_end_ = Steady::now() + (*survey_end_ - Steady::now()) / std::ptrdiff_t(left);
  }

  void keep_largest(size_t count) {
    std::ranges::sort(tallies_, std::greater{}, too_many_ ? &Tally::entries : &Tally::bytes);
    tallies_.resize(std::min(count, tallies_.size()));
  }

  Error refusal() {
    keep_largest(5);
    Strings largest;
    for (const Tally& tally : tallies_) {
      if (tally.entries == 0) continue;
      largest.push_back(
          fmt::format("{} ({}{})", printable(tally.name), tally.whole ? "" : "at least ",
                      too_many_ ? counted(tally.entries, "file") : to_text(Bytes{tally.bytes})));
    }
    const Limits limits = options_.limits.value_or(Limits{});
    return Error{
        Code::too_large,
        fmt::format("this folder holds more than the {} that a job's code may have; the "
                    "largest entries are {}",
                    too_many_ ? counted(limits.code_files, "file") : to_text(limits.code_size),
                    join(largest, ", "))}
        .hint(
            "run from your project's folder, list large entries in .sortieignore, use them in "
            "place with --mount PATH, or copy nothing with --here or --no-code");
  }

  Filter& filter_;
  const ScanOptions& options_;
  TimePoint start_ = now();
  Recheck recheck_;
  Scan scan_;
  int64_t entries_ = 0;
  std::vector<Tally> tallies_;  // of the top folder's entries
  bool too_many_ = false;
  std::optional<Steady::time_point> survey_end_;
  Steady::time_point entry_end_;
};

}  // namespace

Scan scan_folder(int folder, const Node& previous, Filter& filter, const ScanOptions& options) {
  return Scanner{filter, options}.run(folder, previous);
}

}  // namespace sortie
