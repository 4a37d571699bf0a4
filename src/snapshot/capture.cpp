#include "snapshot/capture.hpp"

#include <algorithm>

#include "base/error.hpp"
#include "base/files.hpp"
#include "base/paths.hpp"
#include "snapshot/read_ahead.hpp"

namespace sortie {
namespace {

constexpr size_t most_named = 20;

// Never zero, which stands for no time at all.
int64_t modified_time(const struct stat& status) {
  constexpr int64_t range = INT64_MAX / 1'000'000'000 - 1;
  const int64_t time = std::clamp<int64_t>(status.st_mtim.tv_sec, -range, range) * 1'000'000'000 +
                       status.st_mtim.tv_nsec;
  return time != 0 ? time : 1;
}

Entry entry_for(std::string name, const Ledger::File& file) {
  return {.name = std::move(name),
          .type = EntryType::file,
          .mode = file.mode,
          .modified = file.modified,
          .content = file.content};
}

bool same_file(const Entry& a, const Entry& b) {
  return a.type == b.type && a.mode == b.mode && a.content == b.content && a.target == b.target;
}

void make_readable(int folder, const std::string& name, const struct stat& status) {
  const mode_t needed = S_ISDIR(status.st_mode) ? 0500 : 0400;
  if ((status.st_mode & needed) != needed)
    fchmodat(folder, name.c_str(), status.st_mode | needed, 0);
}

}  // namespace

struct Capture::Place {
  int folder;
  const std::string& name;
  std::string path;
  const Node* base;
  std::map<std::string, Entry>& further;  // for this folder, beside those of its listing
  int no_follow = O_NOFOLLOW;
};

std::optional<Ref> Capture::folder(int folder, const std::string& path, const Node* base) {
  recheck_ = base != nullptr && rules_.trusts_stamps ? Recheck{folder, *base} : Recheck{};
  return take_entries(folder, path, base);
}

std::optional<Ref> Capture::take_entries(int folder, const std::string& path, const Node* base) {
  const Strings names = recheck_.list(folder, base, path);
  const struct stat own = status_of(folder);
  const bool first_visit = entered_.emplace(own.st_dev, own.st_ino).second;
  std::map<std::string, Entry> further;
  for (const Node& old : base != nullptr ? std::span{base->children} : std::span<const Node>{}) {
    if (recheck_.is_intact(&old) || std::ranges::binary_search(names, old.entry.name)) continue;
    further[old.entry.name] = {.name = old.entry.name, .type = EntryType::whiteout};
    captured_.left_base = true;
  }
  for (auto [each, end] = rules_.carried.equal_range(path); each != end; ++each) {
    further[each->second.name] = each->second;
    captured_.files += std::max<int64_t>(1, each->second.content.count);
  }
  FolderWriter tree{upload_};
  const auto add_further = [&] { tree.add(std::move(further.extract(further.begin()).mapped())); };
  // Results were written a moment ago, and a file that the ledger knows is seldom read.
  ReadAhead ahead{folder, names, [&](const std::string& name) {
                    return !rules_.results && !earlier_.find(join_path(path, name));
                  }};
  for (const std::string& name : names) {
    ahead.step();
    while (!further.empty() && further.begin()->first < name) add_further();
    further.erase(name);
    const Node* old =
        base != nullptr ? base->child(name, static_cast<size_t>(&name - names.data())) : nullptr;
    if (recheck_.is_intact(old)) continue;
    auto entry = take({folder, name, join_path(path, name), old, further});
    if (!entry) continue;
    captured_.left_base = true;
    if (entry->type != EntryType::folder) ++captured_.files;
    tree.add(std::move(*entry));
  }
  while (!further.empty()) add_further();
  if (first_visit) entered_.erase({own.st_dev, own.st_ino});
  if (base != nullptr && tree.empty()) return std::nullopt;
  return tree.finish();
}

Ref Capture::single(int folder, const std::string& name, std::string as) {
  std::map<std::string, Entry> further;
  auto entry = take({folder, name, name, nullptr, further});
  if (!entry)
    throw Error{Code::invalid, fmt::format("{} is neither a file nor a folder", quote(name))};
  entry->name = std::move(as);
  ++captured_.files;
  FolderWriter tree{upload_};
  tree.add(std::move(*entry));
  return tree.finish();
}

Captured Capture::finish() && {
  captured_.ledger.close();
  return std::move(captured_);
}

// Nothing for what is left out, or is as in the base.
std::optional<Entry> Capture::take(Place place) {
  auto status = status_at(place.folder, place.name);
  if (!status) return unreadable(system_error("examine", place.path));
  if (struct stat there{};
      rules_.follows_links && S_ISLNK(status->st_mode) &&
      leaves_top(place.path, link_target(place.folder, place.name).value_or("")) &&
      fstatat(place.folder, place.name.c_str(), &there, 0) == 0 &&
      !entered_.contains({there.st_dev, there.st_ino})) {
    status = there;
    place.no_follow = 0;
  }
  const mode_t type = status->st_mode;
  if (rules_.admits && !rules_.admits(place.path, S_ISDIR(type))) return std::nullopt;
  if (rules_.trusts_stamps && !S_ISDIR(type) && place.base != nullptr &&
      place.base->stamp == stamp_of(*status))
    return std::nullopt;
  if (!S_ISLNK(type) && !S_ISDIR(type) && !S_ISREG(type)) {
    skip(fmt::format("{} ({})", printable(place.path), special_kind(type)));
    return std::nullopt;
  }
  if (rules_.results && !S_ISLNK(type)) make_readable(place.folder, place.name, *status);
  if (S_ISDIR(type)) return take_folder(place, *status);
  auto entry = S_ISLNK(type) ? take_link(place) : take_file(place, *status);
  if (entry && place.base != nullptr && same_file(*entry, place.base->entry)) return std::nullopt;
  return entry;
}

std::optional<Entry> Capture::take_folder(const Place& place, const struct stat& status) {
  if (std::ranges::count(place.path, '/') + 1 >= std::ptrdiff_t{deepest_folder}) {
    return unreadable({Code::too_large, fmt::format("{} lies more than {} folders deep",
                                                    quote(place.path), deepest_folder)});
  }
  const Fd inner = try_open(place.folder, place.name, O_RDONLY | O_DIRECTORY | place.no_follow);
  if (!inner) return unreadable(system_error("open the folder", place.path));
  const bool was_folder = place.base != nullptr && place.base->is(EntryType::folder);
  const size_t held_before = captured_.held_back.size();
  const std::string outer_top = std::exchange(top_, place.no_follow != 0 ? top_ : place.path);
  const auto tree = take_entries(inner.get(), place.path, was_folder ? place.base : nullptr);
  top_ = outer_top;
  // One whose files are all held back would pass for the newest checkpoint.
  const bool needs_content = captured_.held_back.size() > held_before ||
                             (rules_.needs_content && rules_.needs_content(place.path));
  if (!tree || (tree->count == 0 && needs_content)) return std::nullopt;
  const auto own_mode = static_cast<uint16_t>((status.st_mode & 0777) | 0700);
  return Entry{
      .name = place.name, .mode = rules_.results ? own_mode : data_folder_mode, .content = *tree};
}

std::optional<Entry> Capture::take_link(const Place& place) {
  auto target = link_target(place.folder, place.name);
  if (!target) return unreadable(system_error("read the link", place.path));
  const bool own = place.base == nullptr || place.base->entry.target != *target;
  if (rules_.relink && own) target = rules_.relink(place.path, *target);
  if (leaves_top(place.path, *target) && captured_.stray_links.size() < most_named) {
    captured_.stray_links.push_back(fmt::format("{} -> {}", place.path, *target));
  }
  return Entry{.name = place.name, .type = EntryType::link, .target = std::move(*target)};
}

std::optional<Entry> Capture::take_file(const Place& place, const struct stat& status) {
  captured_.left_base = true;
  std::optional<Ledger::File> file = earlier_.find(place.path);

  if (!file || !rules_.trusts_stamps || file->stamp != stamp_of(status)) {
    file = read_changed(place, file);
  } else if (rules_.passed) {
    rules_.passed({status.st_size});
  }
  if (!file) return std::nullopt;
  captured_.ledger.add(place.path, *file);
  return entry_for(place.name, *file);
}

// Returns what is to stand under the file's name.
std::optional<Ledger::File> Capture::read_changed(const Place& place,
                                                  std::optional<Ledger::File> earlier) {
  const bool in_base = place.base != nullptr && place.base->is(EntryType::file);
  if (in_base && !earlier) earlier = {place.base->entry.content, 0, 0, place.base->entry.mode};
  const bool from_base = in_base && earlier->content == place.base->entry.content;
  const Fd file = try_open(place.folder, place.name, O_RDONLY | O_NONBLOCK | place.no_follow);
  if (!file) return unreadable(system_error("read", place.path));
  const struct stat status = status_of(file.get());
  if (!S_ISREG(status.st_mode)) return std::nullopt;
  const Choice choice = rules_.choose
                            ? rules_.choose({place.path, file.get(), status, earlier, from_base})
                            : Choice::take;
  if (choice != Choice::hold_back) {
    const Ledger::File present = read(file.get(), place.path, status);
    const bool still = stamp_of(status_of(file.get())) == stamp_of(status);
    if (!still && !rules_.results) {
      throw Error{Code::conflict, fmt::format("{} changed while it was read", quote(place.path))}
          .hint("try again once nothing writes to it; what was sent is not sent again");
    }
    if (choice == Choice::take || (choice == Choice::take_if_still && still)) return present;
    if (choice == Choice::set_aside) {
      const std::string name =
          place.name.substr(0, 255 - half_written_ending.size()).append(half_written_ending);
      if (name <= place.name) return present;
      place.further[name] = entry_for(name, present);
      captured_.set_aside.push_back(place.path);
      ++captured_.files;
    }
  }
  if (!earlier && captured_.held_back.size() < most_named)
    captured_.held_back.push_back(place.path);
  return earlier;
}

// A file that grows is taken as long as it was.
Ledger::File Capture::read(int file, const std::string& path, const struct stat& status) {
  return {upload_.add_open_file(file, status.st_size, path), trusted_stamp(status, start_),
          rules_.results ? modified_time(status) : 0,
          rules_.results ? static_cast<uint16_t>((status.st_mode & 0777) | 0600)
                         : data_file_mode(status.st_mode)};
}

std::nullopt_t Capture::unreadable(const Error& error) {
  if (error.code() == Code::not_found) return std::nullopt;
  if (!rules_.results) throw error;
  skip(error.what());
  return std::nullopt;
}

void Capture::skip(std::string what) {
  if (captured_.skips++ < std::ptrdiff_t{most_named}) captured_.skipped.push_back(std::move(what));
}

bool Capture::leaves_top(const std::string& link, const std::string& target) const {
  return leads_out(path_within(top_, link).value_or(link), target);
}

}  // namespace sortie
