#pragma once

#include <fcntl.h>

#include <optional>
#include <string>
#include <string_view>

#include "base/fd.hpp"
#include "base/text.hpp"
#include "base/units.hpp"

namespace sortie {

// Nothing if there is no such regular file, or it cannot be opened.
std::optional<std::string> read_file(const std::string& path, size_t most = SIZE_MAX,
                                     int folder = AT_FDCWD);

// For a file of /proc or /sys, which takes it in one piece or not at all.
bool write_setting(const std::string& path, std::string_view text);

enum class Sync : bool { no, yes };
// Readers see the old content or the new, never a part. The file is private to its owner.
void replace_file(const std::string& path, std::string_view content, Sync sync);

// Follows links.
bool exists(const std::string& path);
bool is_folder(const std::string& path);
// Of the entry itself, also if it is a link.
std::optional<struct stat> status_at(int folder, const std::string& name);
// A fingerprint of a file's inode, size, mode and times. Zero stands for "not to be trusted".
using Stamp = uint64_t;
Stamp stamp_of(const struct stat& status);
// "a FIFO", "a socket" or "a device".
std::string_view special_kind(mode_t mode);
std::optional<std::string> link_target(int folder, const std::string& name);
// Absolute and without links; nothing if it does not exist.
std::optional<std::string> real_path(const std::string& path);
std::string current_folder();

// Makes the parents too. Returns whether `path` itself is new.
bool make_folders(const std::string& path, mode_t mode = 0700, Sync sync = Sync::no);
Fd open_folder(const std::string& path);
// Refuses a link. Empty on failure, with errno set.
Fd try_open_subfolder(int folder, const std::string& name);
// The folder at the relative `path`, reached without following any link.
Fd open_beneath(int root, std::string_view path);
void sync_folder(const std::string& path);

// In byte order, without "." and "..".
Strings list_folder(int folder, std::string_view name = "a folder");
// Empty if there is no such folder.
Strings list_folder(const std::string& path);

// Removes a file or a whole folder, however deep or write-protected, and never follows a link.
void remove_tree(int folder, const std::string& name);
inline void remove_tree(const std::string& path) { remove_tree(AT_FDCWD, path); }

// Takes the exclusive lock, which lasts until every copy of the descriptor is closed. It holds
// between machines on a network file system.
bool try_lock(int fd, std::string_view name);

// "/proc/self/fd/N"
std::string path_of(const Fd& fd);

Bytes free_space(const std::string& path);
Bytes disk_size(const std::string& path);
bool on_network_disk(const std::string& path);
bool on_memory_disk(const std::string& path);

}  // namespace sortie
