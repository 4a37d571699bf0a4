#include "base/files.hpp"

#include <dirent.h>
#include <sys/file.h>
#include <sys/statfs.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <climits>

#include "base/digest.hpp"
#include "base/error.hpp"
#include "base/paths.hpp"

namespace sortie {
namespace {

Fd open_for_removal(int parent, const std::string& name) {
  Fd folder = try_open_subfolder(parent, name);
  if (!folder && errno == EACCES && fchmodat(parent, name.c_str(), 0700, 0) == 0) {
    folder = try_open_subfolder(parent, name);
  }
  if (!folder) throw system_error("remove", name);
  if ((status_of(folder.get()).st_mode & 0700) != 0700) fchmod(folder.get(), 0700);
  return folder;
}

// False if it is a folder that still has entries.
bool remove_entry(int folder, const std::string& name) {
  if (unlinkat(folder, name.c_str(), 0) == 0 || errno == ENOENT) return true;
  if (errno == EISDIR && unlinkat(folder, name.c_str(), AT_REMOVEDIR) == 0) return true;
  if (errno == ENOTEMPTY || errno == EEXIST) return false;
  throw system_error("remove", name);
}

}  // namespace

std::optional<std::string> read_file(const std::string& path, size_t most, int folder) {
  const Fd file = try_open(folder, path, O_RDONLY | O_NONBLOCK);
  if (!file || !S_ISREG(status_of(file.get()).st_mode)) return std::nullopt;
  return read_all(file.get(), path, most);
}

void replace_file(const std::string& path, std::string_view content, Sync sync) {
  const std::string draft = fmt::format("{}.{}.new", path, random_hex(4));
  try {
    const Fd file = open_file(draft, O_WRONLY | O_CREAT | O_EXCL);
    write_all(file.get(), content, path);
    if (sync == Sync::yes) sync_file(file.get(), path);
    if (rename(draft.c_str(), path.c_str()) != 0) throw system_error("replace", path);
  } catch (const Error&) {
    unlink(draft.c_str());
    throw;
  }
  if (sync == Sync::yes) sync_folder(std::string{parent_of(path)});
}

bool write_setting(const std::string& path, std::string_view text) {
  const Fd file = try_open(AT_FDCWD, path, O_WRONLY);
  return file && write(file.get(), text.data(), text.size()) == std::ssize(text);
}

bool exists(const std::string& path) { return access(path.c_str(), F_OK) == 0; }

bool is_folder(const std::string& path) {
  struct stat status{};
  return stat(path.c_str(), &status) == 0 && S_ISDIR(status.st_mode);
}

std::optional<struct stat> status_at(int folder, const std::string& name) {
  struct stat status{};
  if (fstatat(folder, name.c_str(), &status, AT_SYMLINK_NOFOLLOW) != 0) return std::nullopt;
  return status;
}

std::optional<std::string> link_target(int folder, const std::string& name) {
  std::array<char, PATH_MAX> target{};
  const ssize_t length = readlinkat(folder, name.c_str(), target.data(), target.size());
  if (length < 0) return std::nullopt;
  return std::string(target.data(), static_cast<size_t>(length));
}

std::optional<std::string> real_path(const std::string& path) {
  std::array<char, PATH_MAX> resolved{};
  if (realpath(path.c_str(), resolved.data()) == nullptr) return std::nullopt;
  return resolved.data();
}

std::string current_folder() {
  std::array<char, PATH_MAX> path{};
  if (getcwd(path.data(), path.size()) == nullptr) {
    throw system_error("find the current folder").hint("change into a folder that exists");
  }
  return path.data();
}

bool make_folders(const std::string& path, mode_t mode, Sync sync) {
  const std::string parent{parent_of(path)};
  int failed = mkdir(path.c_str(), mode);
  if (failed != 0 && errno == ENOENT && !parent.empty() && parent != path) {
    make_folders(parent, mode, sync);
    failed = mkdir(path.c_str(), mode);
  }
  if (failed != 0) {
    const int number = errno;
    if (is_folder(path)) return false;
    throw system_error("make the folder", path, number);
  }
  if (sync == Sync::yes) sync_folder(parent);
  return true;
}

Fd open_folder(const std::string& path) { return open_file(path, O_RDONLY | O_DIRECTORY); }

Fd try_open_subfolder(int folder, const std::string& name) {
  return try_open(folder, name, O_RDONLY | O_DIRECTORY | O_NOFOLLOW);
}

Fd open_beneath(int root, std::string_view path) {
  Fd folder;
  for (const std::string_view name : split(path.empty() ? "." : path, '/')) {
    folder = try_open_subfolder(folder ? folder.get() : root, std::string{name});
    if (!folder) throw system_error("open the folder", path);
  }
  return folder;
}

void sync_folder(const std::string& path) {
  sync_file(open_folder(path.empty() ? "." : path).get(), path);
}

Strings list_folder(int folder, std::string_view name) {
  Strings names;
  alignas(dirent64) std::array<char, 16 * KiB> buffer;
  lseek(folder, 0, SEEK_SET);
  while (const ssize_t filled = getdents64(folder, buffer.data(), buffer.size())) {
    if (filled < 0 && errno == ENOENT) break;  // it was removed meanwhile
    if (filled < 0) throw system_error("list", name);
    for (ssize_t at = 0; at < filled;) {
      const auto* entry = reinterpret_cast<const dirent64*>(buffer.data() + at);
      const std::string_view found = entry->d_name;
      if (found != "." && found != "..") names.emplace_back(found);
      at += entry->d_reclen;
    }
  }
  std::ranges::sort(names);
  return names;
}

Strings list_folder(const std::string& path) {
  const Fd folder = try_open(AT_FDCWD, path, O_RDONLY | O_DIRECTORY);
  return folder ? list_folder(folder.get(), path) : Strings{};
}

void remove_tree(int folder, const std::string& name) {
  if (remove_entry(folder, name)) return;
  // One descriptor at a time and no recursion: a job may leave any depth behind.
  struct Level {
    Strings left;
    ino_t inode;
  };
  Fd current = open_for_removal(folder, name);
  std::vector<Level> levels{{list_folder(current.get()), status_of(current.get()).st_ino}};
  while (levels.size() > 1 || !levels.back().left.empty()) {
    Strings& left = levels.back().left;
    if (left.empty()) {
      levels.pop_back();
      current = open_for_removal(current.get(), "..");
      if (status_of(current.get()).st_ino != levels.back().inode ||
          !remove_entry(current.get(), levels.back().left.back())) {
        throw system_error("remove", name, EBUSY);
      }
      levels.back().left.pop_back();
    } else if (remove_entry(current.get(), left.back())) {
      left.pop_back();
    } else {
      current = open_for_removal(current.get(), left.back());
      levels.push_back({list_folder(current.get()), status_of(current.get()).st_ino});
    }
  }
  if (!remove_entry(folder, name)) throw system_error("remove", name, ENOTEMPTY);
}

bool try_lock(int fd, std::string_view name) {
  if (flock(fd, LOCK_EX | LOCK_NB) == 0) return true;
  if (errno == EWOULDBLOCK) return false;
  throw system_error("lock", name)
      .hint("set SORTIE_HOME to a folder on a disk that has file locks");
}

std::string path_of(const Fd& fd) { return fmt::format("/proc/self/fd/{}", fd.get()); }

Bytes free_space(const std::string& path) {
  struct statfs disk{};
  if (statfs(path.c_str(), &disk) != 0) throw system_error("examine the disk of", path);
  if (disk.f_blocks == 0) return {INT64_MAX};  // it does not say
  const auto blocks = geteuid() == 0 ? disk.f_bfree : disk.f_bavail;
  return {static_cast<int64_t>(blocks) * disk.f_bsize};
}

Bytes disk_size(const std::string& path) {
  struct statfs disk{};
  if (statfs(path.c_str(), &disk) != 0) throw system_error("examine the disk of", path);
  return {disk.f_blocks == 0 ? INT64_MAX : static_cast<int64_t>(disk.f_blocks) * disk.f_bsize};
}

Stamp stamp_of(const struct stat& status) {
  uint64_t hash = 0;
  for (const int64_t field :
       {static_cast<int64_t>(status.st_ino), status.st_size, static_cast<int64_t>(status.st_mode),
        status.st_mtim.tv_sec, status.st_mtim.tv_nsec, status.st_ctim.tv_sec,
        status.st_ctim.tv_nsec}) {
    hash = (hash ^ static_cast<uint64_t>(field)) * 0x9E3779B97F4A7C15;
    hash = (hash ^ hash >> 32) * 0xBF58476D1CE4E5B9;
    hash ^= hash >> 29;
  }
  return hash | 1;
}

bool on_memory_disk(const std::string& path) {
  constexpr uint32_t tmpfs = 0x01021994, ramfs = 0x858458F6;
  struct statfs disk{};
  return statfs(path.c_str(), &disk) == 0 && (static_cast<uint32_t>(disk.f_type) == tmpfs ||
                                              static_cast<uint32_t>(disk.f_type) == ramfs);
}

std::string_view special_kind(mode_t mode) {
  if (S_ISFIFO(mode)) return "a FIFO";
  return S_ISSOCK(mode) ? "a socket" : "a device";
}

bool on_network_disk(const std::string& path) {
  // NFS, Lustre, GPFS, Ceph, BeeGFS, CIFS, SMB2, AFS, OpenAFS and PanFS.
  constexpr std::array<uint32_t, 10> kinds{0x6969,     0x0BD00BD0, 0x47504653, 0x00C36400,
                                           0x19830326, 0xFF534D42, 0xFE534D42, 0x6B414653,
                                           0x5346414F, 0xAAD7AAEA};
  struct statfs disk{};
  return statfs(path.c_str(), &disk) == 0 &&
         std::ranges::count(kinds, static_cast<uint32_t>(disk.f_type)) > 0;
}

}  // namespace sortie
