#pragma once

#include <functional>
#include <map>

#include "base/files.hpp"

namespace sortie::cli {

// Remembers in a file the few names that matter in large folders, such as a site-packages, for as
// long as those stay as they are. Without the file it only takes longer.
class Listings {
 public:
  explicit Listings(std::string file);

  // `matters` has to be the same each time that a folder is asked for.
  Strings names_in(const std::string& folder, const std::function<bool(std::string_view)>& matters);
  void save() const;

 private:
  struct Listing {
    Stamp stamp = 0;
    Strings names;
  };

  std::string file_;
  std::map<std::string, Listing> known_;
  bool learned_ = false;
};

}  // namespace sortie::cli
