#include "snapshot/mirror.hpp"

#include <unistd.h>

#include <array>

#include "base/error.hpp"
#include "base/paths.hpp"
#include "snapshot/folder_cursor.hpp"
#include "snapshot/recheck.hpp"

namespace sortie {
namespace {

mode_t folder_mode(const Entry& entry) { return (entry.mode & 0777) | 0700; }

void prune(int folder, Node& index, const Recheck& recheck);

// A folder that is changed afterwards no longer has its stamp, so none need be taken back.
void note_stamps(Node& node, const Recheck& recheck) {
  if (!node.is(EntryType::folder)) return;
  node.stamp = recheck.stamp_for(&node);
  for (Node& child : node.children) note_stamps(child, recheck);
}

bool is_intact(int folder, Node& node, const Recheck& recheck) {
  if (recheck.is_intact(&node)) {
    note_stamps(node, recheck);
    return true;
  }
  const std::string& name = node.entry.name;
  if (!node.is(EntryType::folder)) return is_as_recorded(folder, node);
  const auto status = status_at(folder, name);
  if (!status || !S_ISDIR(status->st_mode) || (status->st_mode & 0777) != folder_mode(node.entry))
    return false;
  const Fd inner = try_open_subfolder(folder, name);
  if (inner) prune(inner.get(), node, recheck);
  return static_cast<bool>(inner);
}

class Mirror {
 public:
  Mirror(int folder, Download& download) : cursor_(folder), download_(download) {}

  void run(Node& index) {
    folders_.add("", index);
    while (!folders_.nodes.empty()) {
      const Pending level = std::exchange(folders_, {});
      download_.folders(level.places, [&](size_t i, std::vector<Entry> entries) {
        update_folder(level.places[i].path, *level.nodes[i], entries);
      });
    }
    download_.files(files_.places, {.open = [this](size_t i) { return create(files_.places[i]); },
                                    .done = [this](size_t i, int file) { seal(i, file); }});
  }

 private:
  struct Pending {
    std::vector<Located> places;
    std::vector<Node*> nodes;
    void add(std::string path, Node& node) {
      places.push_back({std::move(path), &node.entry});
      nodes.push_back(&node);
    }
  };

  void update_folder(const std::string& path, Node& node, std::vector<Entry>& entries) {
    const int folder = cursor_.open(path);
    std::vector<Node> old = std::exchange(node.children, {});
    auto before = old.begin();
    node.children.reserve(entries.size());  // `Pending` points into it
    for (Entry& entry : entries) {
      for (; before != old.end() && before->entry.name < entry.name; ++before) {
        remove_tree(folder, before->entry.name);
      }
      Node* same_name =
          before != old.end() && before->entry.name == entry.name ? &*before++ : nullptr;
      if (same_name != nullptr && same_name->entry == entry) {
        node.children.push_back(std::move(*same_name));
      } else {
        Node& fresh = node.children.emplace_back(Node{std::move(entry)});
        replace(folder, join_path(path, fresh.entry.name), same_name, fresh);
      }
    }
    for (; before != old.end(); ++before) remove_tree(folder, before->entry.name);
  }

  void replace(int folder, std::string path, Node* old, Node& node) {
    const char* name = node.entry.name.c_str();
    const bool keeps_folder =
        old != nullptr && old->is(EntryType::folder) && node.is(EntryType::folder);
    if (keeps_folder) {
      node.children = std::move(old->children);
    } else if (old != nullptr) {
      remove_tree(folder, node.entry.name);
    }
    if (node.is(EntryType::file)) {
      files_.add(std::move(path), node);
    } else if (node.is(EntryType::folder)) {
      if ((!keeps_folder && mkdirat(folder, name, 0700) != 0) ||
          fchmodat(folder, name, folder_mode(node.entry), 0) != 0) {
        throw system_error("make the folder", path);
      }
      folders_.add(std::move(path), node);
    } else if (!node.is(EntryType::link)) {
      throw Error{Code::unsupported, fmt::format("{} is not a file, folder or link", quote(path))};
    } else if (symlinkat(node.entry.target.c_str(), folder, name) != 0) {
      throw system_error("make the link", path);
    }
  }

  Fd create(const Located& place) {
    Fd file =
        try_open(cursor_.open(parent_of(place.path)), place.entry->name, O_RDWR | O_CREAT | O_EXCL);
    if (!file) throw system_error("write", place.path);
    return file;
  }

  // A file is dated a little back, and unlike any other, so that a write shows in its stamp even
  // within the same tick of the file system's clock.
  void seal(size_t index, int file) {
    Node& node = *files_.nodes[index];
    const timespec date{start_ - 3, static_cast<long>(index % 1'000'000'000)};
    const std::array<timespec, 2> times{date, date};
    if (fchmod(file, (node.entry.mode & 0777) | 0600) != 0 || futimens(file, times.data()) != 0) {
      throw system_error("write", files_.places[index].path);
    }
    node.stamp = stamp_of(status_of(file));
  }

  FolderCursor cursor_;
  Download& download_;
  Pending folders_, files_;
  time_t start_ = time(nullptr);
};

void prune(int folder, Node& index, const Recheck& recheck) {
  std::vector<Node>& nodes = index.children;
  index.stamp = recheck.stamp_for(&index);
  size_t kept = 0;
  size_t next = 0;
  bool whole = true;
  for (const std::string& name : recheck.list(folder, &index)) {
    while (next < nodes.size() && nodes[next].entry.name < name) ++next;
    if (next == nodes.size() || nodes[next].entry.name != name ||
        !is_intact(folder, nodes[next], recheck)) {
      remove_tree(folder, name);
      continue;
    }
    whole = whole && (!nodes[next].is(EntryType::folder) || nodes[next].entry.content.digest);
    if (kept != next) nodes[kept] = std::move(nodes[next]);
    ++kept;
    ++next;
  }
  if (!whole || kept != nodes.size()) index.entry.content.digest = {};
  nodes.resize(kept);
}

}  // namespace

void prune(int folder, Node& index) { prune(folder, index, Recheck{folder, index}); }

bool mirror(int folder, Node& index, const Digest& tree, Download& download) {
  prune(folder, index);
  if (index.entry.content.digest == tree) return false;
  index.entry.content.digest = tree;
  Mirror{folder, download}.run(index);
  return true;
}

}  // namespace sortie
