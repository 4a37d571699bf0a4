#include "server/images/image_tree.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <deque>
#include <map>
#include <memory>

#include "base/error.hpp"
#include "base/paths.hpp"
#include "snapshot/layer.hpp"

namespace sortie {
namespace {

constexpr int most_links = 40;

Error refusal(std::string_view path, std::string_view why) {
  return {Code::invalid, fmt::format("its entry {} {}", quote(path), why)};
}

// A name that climbs out was not written by any builder of images.
std::string plain_path(std::string_view path) {
  const std::string plain =
      normal_path(path.substr(std::min(path.find_first_not_of('/'), path.size())));
  if (climbs_out(plain)) throw refusal(path, "leads out of the image");
  return plain;
}

Entry new_folder(std::string_view name) { return {.name = std::string{name}, .mode = 0755}; }

}  // namespace

ImageTree::ImageTree(SnapshotReader& reader, const Ref& root)
    : reader_(reader), root_{{.content = root}} {}

ImageTree::Folder& ImageTree::open(Item& folder) {
  if (folder.children) return *folder.children;
  folder.children = std::make_unique<Folder>();
  if (folder.entry.content.count == 0) return *folder.children;
  reader_.for_each_in(folder.entry.content.digest,
                      [&](Entry& entry) { (*folder.children)[entry.name].entry = entry; });
  return *folder.children;
}

ImageTree::Item* ImageTree::locate(std::string_view path) {
  Item* item = &root_;
  for (const std::string_view name : split(path, '/')) {
    if (item->entry.type != EntryType::folder) return nullptr;
    const auto found = open(*item).find(name);
    if (found == item->children->end()) return nullptr;
    item = &found->second;
  }
  return item;
}

std::string ImageTree::resolve(std::string_view path) {
  std::string done;
  const auto names = split(path, '/');
  std::deque<std::string> ahead{names.begin(), names.end()};
  for (int links = 0; !ahead.empty();) {
    const std::string name = std::move(ahead.front());
    ahead.pop_front();
    if (name == "..") done.resize(parent_of(done).size());
    if (name.empty() || name == "." || name == "..") continue;
    const std::string next = join_path(done, name);
    const Item* item = locate(next);
    if (item == nullptr || item->entry.type != EntryType::link || ++links > most_links) {
      done = next;
      continue;
    }
    if (item->entry.target.starts_with('/')) done.clear();
    const auto more = split(item->entry.target, '/');
    for (auto each = more.rbegin(); each != more.rend(); ++each) ahead.emplace_front(*each);
  }
  return done;
}

const Entry* ImageTree::find(std::string_view path) {
  const Item* item = locate(resolve(path));
  return item != nullptr && item->entry.has_content() ? &item->entry : nullptr;
}

Strings ImageTree::list(std::string_view folder) {
  Strings names;
  Item* item = locate(resolve(folder));
  if (item == nullptr || item->entry.type != EntryType::folder) return names;
  for (const auto& [name, child] : open(*item)) names.push_back(name);
  return names;
}

std::string ImageTree::read(std::string_view path) {
  const Entry* entry = find(path);
  const bool fit =
      entry != nullptr && entry->type == EntryType::file && entry->content.size <= 64 * MiB;
  return fit ? reader_.content(entry->content) : "";
}

std::string ImageTree::resolve_parent(std::string_view path) {
  const std::string plain = plain_path(path);
  return join_path(resolve(parent_of(plain)), base_name(plain));
}

ImageTree::Item& ImageTree::make_folder(std::string_view path) {
  const auto names = split(path, '/');
  if (names.size() + 2 >= deepest_folder) throw refusal(path, "lies too many folders deep");
  Item* item = &root_;
  item->fresh = true;
  for (const std::string_view name : names) {
    if (name.size() > 255) throw refusal(path, "has too long a name");
    item = &open(*item).try_emplace(std::string{name}, Item{new_folder(name)}).first->second;
    if (item->entry.type != EntryType::folder) {
      if (item->fresh) throw refusal(path, "is used as a folder, and is none");
      *item = {new_folder(name)};
    }
    item->fresh = true;
  }
  return *item;
}

void ImageTree::put(std::string_view path, Entry entry) {
  const std::string place = resolve_parent(path);
  if (place.empty()) return;
  entry.name = base_name(place);
  if (entry.name.size() > 255) throw refusal(path, "has too long a name");
  if (entry.type == EntryType::link && (entry.target.empty() || entry.target.size() > 4095))
    throw refusal(path, "is a link without a usable target");
  Item& item = open(make_folder(parent_of(place)))[entry.name];
  if (entry.type == EntryType::folder && item.entry.type == EntryType::folder) {
    entry.content = item.entry.content;
  } else {
    item.children.reset();
  }
  item.entry = std::move(entry);
  item.fresh = true;
}

void ImageTree::link(std::string_view path, std::string_view original) {
  const std::string place = resolve_parent(original);
  Item* item = locate(place);
  if (item == nullptr || item->entry.type == EntryType::folder)
    throw refusal(
        path, fmt::format("is a hard link to {}, which is no file of the image", quote(original)));
  const auto mark = attribute_of(item->entry, link_attribute);
  // A hard link cannot cross layers, so a file of a lower one gets a new mark, and with that comes
  // up.
  if (item->entry.type == EntryType::file && (!mark || !item->fresh)) {
    make_folder(parent_of(place));
    set_attribute(item->entry, link_attribute, mark ? *mark + "/" : place);
    item->fresh = true;
  }
  put(path, item->entry);
}

void ImageTree::drop_old(Item& folder) {
  std::erase_if(open(folder), [](const auto& child) { return !child.second.fresh; });
  for (auto& [name, child] : *folder.children) {
    if (child.entry.type == EntryType::folder) drop_old(child);
  }
}

void ImageTree::remove(std::string_view path) {
  const std::string place = resolve_parent(path);
  Item* item = place.empty() ? nullptr : locate(place);
  if (item == nullptr) return;
  if (!item->fresh) {
    open(make_folder(parent_of(place))).erase(std::string{base_name(place)});
  } else if (item->entry.type == EntryType::folder) {
    drop_old(*item);
  }
}

void ImageTree::empty_folder(std::string_view path) {
  drop_old(make_folder(resolve(plain_path(path))));
}

void ImageTree::lay_over(Item& folder, const Digest& changes) {
  folder.fresh = true;
  Folder& children = open(folder);
  reader_.for_each_in(changes, [&](Entry& entry) {
    if (entry.type == EntryType::whiteout) return void(children.erase(entry.name));
    Item& item = children[entry.name];
    const bool merges = entry.type == EntryType::folder && item.entry.type == EntryType::folder &&
                        !attribute_of(entry, opaque_attribute);
    const Ref below = item.entry.content;
    set_attribute(entry, opaque_attribute, std::nullopt);
    item = {entry};
    if (entry.type != EntryType::folder) return;
    item.entry.content = merges ? below : Ref{};
    lay_over(item, entry.content.digest);
  });
}

Ref ImageTree::write(Upload& upload, const Item& folder) {
  if (folder.entry.content.digest && (!folder.children || !folder.fresh))
    return folder.entry.content;
  FolderWriter tree{upload};
  if (!folder.children) return tree.finish();
  for (const auto& [name, item] : *folder.children) {
    Entry entry = item.entry;
    if (entry.type == EntryType::folder) entry.content = write(upload, item);
    tree.add(std::move(entry));
  }
  return tree.finish();
}

Ref write_changes(SnapshotReader& reader, Upload& upload, const Digest& before,
                  const Digest& after) {
  std::map<std::string, Entry> old, changes;
  reader.for_each_in(before, [&](Entry& entry) { old[entry.name] = entry; });
  reader.for_each_in(after, [&](Entry& entry) {
    const auto was = old.extract(entry.name);
    if (was && was.mapped() == entry) return;
    if (was && was.mapped().type == EntryType::folder && entry.type == EntryType::folder)
      entry.content =
          write_changes(reader, upload, was.mapped().content.digest, entry.content.digest);
    changes[entry.name] = entry;
  });
  for (const auto& [name, entry] : old) changes[name] = {.name = name, .type = EntryType::whiteout};
  FolderWriter tree{upload};
  for (auto& [name, entry] : changes) tree.add(std::move(entry));
  return tree.finish();
}

}  // namespace sortie
