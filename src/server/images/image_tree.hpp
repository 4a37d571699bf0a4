#pragma once

#include <functional>
#include <map>
#include <memory>
#include <string>
#include <string_view>

#include "snapshot/reader.hpp"
#include "snapshot/upload.hpp"

namespace sortie {

// An image's file system: a snapshot, of which folders are read as they are needed, with changes in
// memory. Links are followed as inside the image, so no path leads out of it. Nothing here touches
// a disk.
class ImageTree {
 public:
  // `reader` can read that tree, and outlives this.
  ImageTree(SnapshotReader& reader, const Ref& root);

  // Without links. It need not exist.
  std::string resolve(std::string_view path);
  // These follow every link. They give nothing where there is no such entry.
  const Entry* find(std::string_view path);
  Strings list(std::string_view folder);
  // Of a file of at most 64 MiB.
  std::string read(std::string_view path);

  // One layer's entries, in the order of its tar file. The folders on their way are made if need
  // be. These throw Code::invalid.
  void put(std::string_view path, Entry entry);
  void link(std::string_view path, std::string_view original);
  // These spare what the same layer has put there.
  void remove(std::string_view path);
  void empty_folder(std::string_view path);

  // Or a layer that is a snapshot, with whiteouts and opaque folders.
  void lay_over(const Digest& changes) { lay_over(root_, changes); }

  Ref write(Upload& upload) { return write(upload, root_); }

 private:
  struct Item;
  using Folder = std::map<std::string, Item, std::less<>>;
  struct Item {
    Entry entry;
    std::unique_ptr<Folder> children;  // once they have been read
    bool fresh = false;                // it is this layer's, or on the way to something that is
  };

  Folder& open(Item& folder);
  // By a path without links.
  Item* locate(std::string_view path);
  Item& make_folder(std::string_view path);
  std::string resolve_parent(std::string_view path);
  void drop_old(Item& folder);
  void lay_over(Item& folder, const Digest& changes);
  Ref write(Upload& upload, const Item& folder);

  SnapshotReader& reader_;
  Item root_;
};

// What an overlay needs above the tree `before` in order to show `after`.
Ref write_changes(SnapshotReader& reader, Upload& upload, const Digest& before,
                  const Digest& after);

}  // namespace sortie
