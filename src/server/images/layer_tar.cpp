#include "server/images/layer_tar.hpp"

#include <archive.h>
#include <archive_entry.h>
#include <fmt/format.h>

#include <algorithm>
#include <map>
#include <memory>
#include <span>

#include "base/error.hpp"
#include "base/paths.hpp"
#include "server/assets/archive_reader.hpp"
#include "snapshot/layer.hpp"

namespace sortie {
namespace {

using Kind = ArchiveEntry::Kind;

constexpr std::string_view whiteout_prefix = ".wh.", opaque_name = ".wh..wh..opq";
constexpr int64_t second = 1'000'000'000;

// Some builders leave out the padding and the closing blocks, and every runtime puts up with that.
constexpr int64_t most_padding = 1536;
ReadMore padded(ReadMore bytes, int64_t& length) {
  return [bytes = std::move(bytes), &length,
          left = size_t{most_padding}](std::span<char> buffer) mutable {
    const size_t count = bytes(buffer);
    length += static_cast<int64_t>(count);
    const auto zeros = buffer.subspan(count, std::min(left, buffer.size() - count));
    std::ranges::fill(zeros, '\0');
    left -= zeros.size();
    return count + zeros.size();
  };
}

Entry entry_of(const ArchiveEntry& given) {
  const auto id = [](int64_t number) {
    return static_cast<uint32_t>(number >= 0 && number < UINT32_MAX ? number : 0);
  };
  Entry entry{.type = EntryType::link,
              .mode = static_cast<uint16_t>(given.mode & 07777),
              .user = id(given.user),
              .group = id(given.group),
              .modified = std::clamp<int64_t>(given.modified, 0, INT64_MAX / second) * second,
              .target = given.target};
  if (given.kind == Kind::link) return entry;
  entry.type =
      given.kind == Kind::folder || given.path.ends_with('/') ? EntryType::folder : EntryType::file;
  for (const auto& [name, value] : given.attributes) {
    if (is_portable_attribute(name) && value.size() <= 4 * KiB) set_attribute(entry, name, value);
  }
  return entry;
}

class TarWriter {
 public:
  TarWriter(SnapshotReader& reader, const std::function<void(std::string_view)>& write)
      : reader_(reader), write_(write) {
    archive_write_set_format_pax_restricted(handle_.get());
    archive_write_set_options(handle_.get(), "hdrcharset=BINARY,xattrheader=SCHILY");
    archive_write_set_bytes_per_block(handle_.get(), 0);
    check(archive_write_open(handle_.get(), this, nullptr, take, nullptr));
  }

  void add_folder(const Digest& tree, const std::string& path) {
    reader_.for_each_in(tree, [&](const Entry& entry) {
      const bool gone = entry.type == EntryType::whiteout;
      add(entry, join_path(path, gone ? std::string{whiteout_prefix} + entry.name : entry.name));
    });
  }

  void finish() { check(archive_write_close(handle_.get())); }

 private:
  // Nothing may be thrown through C, so the bytes wait until its call has returned.
  static la_ssize_t take(archive* /*handle*/, void* self, const void* bytes, size_t size) {
    static_cast<TarWriter*>(self)->pending_.append(static_cast<const char*>(bytes), size);
    return static_cast<la_ssize_t>(size);
  }

  void check(int64_t result) {
    if (result < ARCHIVE_WARN || result == -1)
      throw Error{Code::internal, fmt::format("a layer could not be written: {}",
                                              archive_error_string(handle_.get()))};
    write_(std::exchange(pending_, {}));
  }

  // The first path of the same file, if this is a further name for it.
  std::optional<std::string> original_of(Entry entry, const std::string& path) {
    if (!attribute_of(entry, link_attribute)) return std::nullopt;
    entry.name.clear();
    std::string key;
    put_entry(key, entry);
    const auto [first, is_new] = originals_.try_emplace(key, path);
    return is_new ? std::nullopt : std::optional{first->second};
  }

  void add(const Entry& entry, const std::string& path) {
    const std::unique_ptr<archive_entry, void (*)(archive_entry*)> owner{archive_entry_new(),
                                                                         archive_entry_free};
    archive_entry* header = owner.get();
    const auto original = original_of(entry, path);
    const bool has_bytes = entry.type == EntryType::file && !original;
    archive_entry_copy_pathname(header, path.c_str());
    archive_entry_set_filetype(header, entry.type == EntryType::folder ? AE_IFDIR
                                       : entry.type == EntryType::link ? AE_IFLNK
                                                                       : AE_IFREG);
    archive_entry_set_perm(header, entry.mode);
    archive_entry_set_uid(header, entry.user);
    archive_entry_set_gid(header, entry.group);
    archive_entry_set_mtime(header, entry.modified / second, 0);
    archive_entry_set_size(header, has_bytes ? entry.content.size : 0);
    if (entry.type == EntryType::link) archive_entry_copy_symlink(header, entry.target.c_str());
    if (original) archive_entry_copy_hardlink(header, original->c_str());
    for (const auto& [name, value] : entry.xattrs) {
      if (is_portable_attribute(name))
        archive_entry_xattr_add_entry(header, name.c_str(), value.data(), value.size());
    }
    check(archive_write_header(handle_.get(), header));
    if (entry.type == EntryType::folder) add_folder(entry.content.digest, path);
    if (has_bytes && entry.content.size > 0) add_content(entry.content);
  }

  void add_content(const Ref& content) {
    for (ContentWalk walk{content}; const auto part = walk.next();) {
      const std::string_view bytes = reader_.object(part->digest);
      part->kind == ObjectKind::list
          ? walk.open_list(bytes)
          : check(archive_write_data(handle_.get(), bytes.data(), bytes.size()));
    }
  }

  SnapshotReader& reader_;
  const std::function<void(std::string_view)>& write_;
  std::string pending_;
  std::map<std::string, std::string> originals_;
  std::unique_ptr<archive, int (*)(archive*)> handle_{archive_write_new(), archive_write_free};
};

}  // namespace

void apply_layer_tar(Seekable& file, ImageTree& tree, Upload& upload,
                     const std::function<void()>& step) {
  if (file.size() == 0) return;

  int64_t length = 0;  // so far, without the padding
  ArchiveReader tar{padded(decompressed(file), length), ""};
  const auto read = [&](std::span<char> buffer) {
    step();
    return tar.read(buffer);
  };
  while (const auto given = tar.next()) {
    step();
    const std::string path = normal_path(given->path);
    const std::string_view name = base_name(path);
    if (name == opaque_name) {
      tree.empty_folder(parent_of(path));
    } else if (contains("/" + path, "/.wh..wh.") || given->kind == Kind::other) {
      continue;
    } else if (name.starts_with(whiteout_prefix)) {
      const std::string_view hidden = name.substr(whiteout_prefix.size());
      if (hidden.empty() || hidden == "." || hidden == "..")
        throw Error{Code::invalid, fmt::format("its whiteout {} names no entry", quote(path))};
      tree.remove(join_path(parent_of(path), hidden));
    } else if (given->kind == Kind::hard_link) {
      tree.link(path, given->target);
    } else {
      Entry entry = entry_of(*given);
      if (entry.type == EntryType::file)
        entry.content = upload.add_content(read, std::min(given->size, GiB));
      const int64_t lacking = given->offset + given->size - length;
      if (lacking > 0 && lacking <= most_padding)
        throw broken_archive(fmt::format("truncated within {}", quote(path)));
      tree.put(path, std::move(entry));
    }
  }
}

void write_layer_tar(SnapshotReader& reader, const Digest& changes,
                     const std::function<void(std::string_view)>& write) {
  TarWriter tar{reader, write};
  tar.add_folder(changes, "");
  tar.finish();
}

}  // namespace sortie
