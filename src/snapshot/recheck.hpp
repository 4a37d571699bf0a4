#pragma once

#include <unordered_map>

#include "snapshot/index.hpp"

namespace sortie {

// Whether its file system is known to date a folder anew whenever that gains or loses a name.
bool dates_its_folders(int descriptor);

// Whether that file or link of the folder is unchanged. False for anything else.
bool is_as_recorded(int folder, const Node& node);

// Holds a folder against its index on several threads, ahead of a walk through it. That walk then
// need not ask the disk about what was found as recorded, which is usually nearly all. Of a small
// folder, and of whatever went wrong, it knows nothing.
class Recheck {
 public:
  Recheck() = default;
  // It marks the nodes of `index`, so no other thread may use that meanwhile.
  Recheck(int folder, const Node& index);

  // Whether it was found as recorded; a folder with all that lies beneath it.
  bool is_intact(const Node* node) const { return node != nullptr && node->mark == mark_; }
  // As list_folder(), for the open folder that `node` describes, if any does.
  Strings list(int folder, const Node* node, std::string_view path = {}) const;
  // What the next index may record as that folder's stamp, provided that it has the same names.
  // While that stamp holds, the folder need not be listed. Zero if there is none to trust.
  Stamp stamp_for(const Node* folder) const;

 private:
  static int64_t new_mark();

  // A folder that has the recorded names and mode, but differs beneath, gets the negative.
  int64_t mark_ = new_mark();
  std::unordered_map<const Node*, Stamp> stamps_;
};

}  // namespace sortie
