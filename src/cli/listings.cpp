#include "cli/listings.hpp"

#include <algorithm>

#include "base/binary.hpp"
#include "cli/stat_cache.hpp"
#include "snapshot/recheck.hpp"

namespace sortie::cli {
namespace {

constexpr std::string_view magic = "SortieListings";
constexpr uint8_t format_version = 1;
constexpr size_t most_folders = 100;

}  // namespace

Listings::Listings(std::string file) : file_(std::move(file)) {
  try {
    const std::string bytes = read_file(file_).value_or("");
    if (bytes.empty()) return;
    Decoder in{bytes, "a cache"};
    in.header(magic, format_version);
    const Digest sum = in.digest();
    in.require(sum == Digest::of({in.rest()}), "it is torn");
    while (!in.done()) {
      Listing& listing = known_[std::string{in.string()}];
      listing.stamp = in.fixed(8);
      for (size_t left = in.number(); left > 0; --left) listing.names.emplace_back(in.string());
    }
  } catch (const Error&) {
    known_.clear();
  }
}

Strings Listings::names_in(const std::string& folder,
                           const std::function<bool(std::string_view)>& matters) {
  const TimePoint start = now();
  const Fd open = try_open(AT_FDCWD, folder, O_RDONLY | O_DIRECTORY);
  if (!open) return {};
  const Stamp stamp = trusted_stamp(status_of(open.get()), start);
  if (const auto found = known_.find(folder); found != known_.end() && found->second.stamp == stamp)
    return found->second.names;
  Strings names = list_folder(open.get(), folder);
  std::erase_if(names, std::not_fn(matters));
  if (stamp != 0 && dates_its_folders(open.get())) {
    if (known_.size() >= most_folders) known_.clear();
    known_[folder] = {stamp, names};
    learned_ = true;
  }
  return names;
}

void Listings::save() const try {
  if (!learned_) return;
  std::string body;
  for (const auto& [folder, listing] : known_) {
    put_string(body, folder);
    put_fixed(body, listing.stamp, 8);
    put_number(body, listing.names.size());
    for (const std::string& name : listing.names) put_string(body, name);
  }
  make_room_for_stat_cache(file_);
  replace_file(file_,
               fmt::format("{}{:c}{}{}", magic, format_version, Digest::of({body}).bytes(), body),
               Sync::no);
} catch (const Error&) {
  // They are listed again next time.
}

}  // namespace sortie::cli
