#include "snapshot/layer.hpp"

#include <fmt/core.h>
#include <sys/sysmacros.h>
#include <sys/xattr.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <map>
#include <utility>
#include <vector>

#include "base/error.hpp"
#include "base/files.hpp"
#include "base/paths.hpp"
#include "snapshot/folder_cursor.hpp"
#include "snapshot/unpack.hpp"

namespace sortie {
namespace {

constexpr int64_t second = 1'000'000'000;

// In this order, since a new owner clears the set-user bit and the capabilities.
void apply_metadata(int folder, const std::string& name, const Entry& entry) {
  if ((entry.user != 0 || entry.group != 0) &&
      fchownat(folder, name.c_str(), entry.user, entry.group, AT_SYMLINK_NOFOLLOW) != 0 &&
      errno != EINVAL && errno != EPERM)
    throw system_error("change the owner of", name);
  if (entry.has_content()) {
    if (fchmodat(folder, name.c_str(), entry.mode, 0) != 0)
      throw system_error("change the mode of", name);
    for (const auto& [key, value] : entry.xattrs) {
      // Many file systems have none, and most files work without.
      if (is_portable_attribute(key))
        lsetxattr(fmt::format("/proc/self/fd/{}/{}", folder, name).c_str(), key.c_str(),
                  value.data(), value.size(), 0);
    }
  }
  const timespec date{entry.modified / second, std::max<int64_t>(0, entry.modified % second)};
  const std::array<timespec, 2> times{date, date};
  utimensat(folder, name.c_str(), times.data(), AT_SYMLINK_NOFOLLOW);
}

// What hard links to each other have in common.
std::optional<std::string> link_key(const Entry& entry) {
  if (entry.type != EntryType::file || !attribute_of(entry, link_attribute)) return std::nullopt;
  Entry nameless = entry;
  nameless.name.clear();
  std::string key;
  put_entry(key, nameless);
  return key;
}

class LayerReader {
 public:
  LayerReader(Upload& upload, const LayerCapture& how) : upload_(upload), how_(how) {}

  std::optional<Ref> folder(int folder, const std::string& path) {
    if (std::ranges::count(path, '/') + 1 >= ptrdiff_t{deepest_folder})
      throw Error{Code::too_large, fmt::format("{} lies too many folders deep", quote(path))};
    FolderWriter tree{upload_};
    for (const std::string& name : list_folder(folder, path)) {
      if (auto entry = take(folder, name, join_path(path, name))) tree.add(std::move(*entry));
    }
    const bool scaffold =
        path.empty() || std::ranges::any_of(how_.left_out, [&](const std::string& inner) {
          return path_within(path, inner).has_value();
        });
    if (tree.empty() && scaffold && (path.empty() || !how_.whole)) return std::nullopt;
    return tree.finish();
  }

 private:
  std::optional<Entry> take(int parent, const std::string& name, const std::string& path) {
    const auto status = status_at(parent, name);
    if (!status || std::ranges::count(how_.left_out, path) > 0) return std::nullopt;
    if (S_ISCHR(status->st_mode) && status->st_rdev == 0)
      return Entry{.name = name, .type = EntryType::whiteout};
    Entry entry{name,
                EntryType::link,
                static_cast<uint16_t>(status->st_mode & 07777),
                status->st_uid,
                status->st_gid,
                std::clamp<int64_t>(status->st_mtim.tv_sec, 0, INT64_MAX / second) * second};
    if (S_ISLNK(status->st_mode)) {
      entry.target = link_target(parent, name).value_or(".");
      return entry;
    }
    if (!S_ISDIR(status->st_mode) && !S_ISREG(status->st_mode)) return std::nullopt;
    const Fd file = try_open(parent, name, O_RDONLY | O_NOFOLLOW | O_NONBLOCK);
    if (!file && (errno == ENOENT || errno == ELOOP)) return std::nullopt;
    if (!file) throw system_error("read", path);
    read_attributes(file.get(), entry);
    if (S_ISDIR(status->st_mode)) {
      const auto tree = folder(file.get(), path);
      if (!tree) return std::nullopt;
      entry.type = EntryType::folder;
      entry.content = *tree;
      if (how_.whole) set_attribute(entry, opaque_attribute, "");
      return entry;
    }
    entry.type = EntryType::file;
    entry.content = upload_.add_open_file(file.get(), status->st_size, path);
    if (status->st_nlink > 1)
      set_attribute(entry, link_attribute,
                    first_names_.try_emplace(status->st_ino, path).first->second);
    return entry;
  }

  static void read_attributes(int file, Entry& entry) {
    std::array<char, 4 * KiB> names, value;
    const ssize_t length = flistxattr(file, names.data(), names.size());
    for (const std::string_view each :
         split({names.data(), static_cast<size_t>(std::max<ssize_t>(0, length - 1))}, '\0')) {
      const std::string name{each};
      const ssize_t size = fgetxattr(file, name.c_str(), value.data(), value.size());
      if (size < 0) continue;
      if (name.ends_with(".overlay.opaque") && size > 0 && value[0] == 'y')
        set_attribute(entry, opaque_attribute, "");
      if (is_portable_attribute(name))
        set_attribute(entry, name, std::string{value.data(), static_cast<size_t>(size)});
    }
  }

  Upload& upload_;
  const LayerCapture& how_;
  std::map<ino_t, std::string> first_names_;
};

}  // namespace

std::optional<std::string> attribute_of(const Entry& entry, std::string_view name) {
  const auto found =
      std::ranges::find(entry.xattrs, name, &std::pair<std::string, std::string>::first);
  return found != entry.xattrs.end() ? std::optional{found->second} : std::nullopt;
}

void set_attribute(Entry& entry, std::string_view name, std::optional<std::string> value) {
  std::erase_if(entry.xattrs, [&](const auto& attribute) { return attribute.first == name; });
  if (value) entry.xattrs.emplace_back(name, std::move(*value));
  std::ranges::sort(entry.xattrs);
}

bool is_portable_attribute(std::string_view name) {
  return name == "security.capability" ||
         (name.starts_with("user.") && !name.starts_with("user.overlay.") &&
          !name.starts_with("user.fuseoverlayfs."));
}

void unpack_layer(Download& download, const Digest& snapshot, int folder) {
  const Entry root = download.find(snapshot, "");
  std::map<std::string, std::string> originals;
  unpack(download, {"", &root}, folder, "", Clearing::never, {}, [&](const Located& found) {
    const auto key = link_key(*found.entry);
    return !key || originals.try_emplace(*key, found.path).second;
  });

  // No link is followed on the way to an entry, so none can lead out of the folder.
  FolderCursor cursor{folder}, original_cursor{folder};
  std::vector<std::pair<std::string, Entry>> folders;
  download.walk({"", &root}, [&](const Located& found) {
    const Entry& entry = *found.entry;
    const int parent = cursor.open(parent_of(found.path));
    const auto key = link_key(entry);
    if (entry.type == EntryType::whiteout) {
      if (mknodat(parent, entry.name.c_str(), S_IFCHR, makedev(0, 0)) == 0) return;
      const bool refused = errno == EPERM || errno == EOPNOTSUPP;
      const Error error = system_error("make a whiteout at", found.path);
      throw refused ? Error{Code::unsupported, error.what()} : error;
    }
    if (entry.type == EntryType::folder) {
      folders.emplace_back(found.path, entry);
    } else if (!key || originals.at(*key) == found.path) {
      apply_metadata(parent, entry.name, entry);
    } else if (const std::string& original = originals.at(*key);
               linkat(original_cursor.open(parent_of(original)),
                      std::string{base_name(original)}.c_str(), parent, entry.name.c_str(),
                      0) != 0) {
      throw system_error("make the hard link", found.path);
    }
  });
  for (; !folders.empty(); folders.pop_back())
    apply_metadata(cursor.open(parent_of(folders.back().first)), folders.back().second.name,
                   folders.back().second);
}

std::optional<Ref> capture_layer(Upload& upload, int folder, const LayerCapture& how) {
  return LayerReader{upload, how}.folder(folder, "");
}

}  // namespace sortie
