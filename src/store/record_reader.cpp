#include "store/record_reader.hpp"

#include <algorithm>

#include "base/error.hpp"

namespace sortie {
namespace {

constexpr size_t most_windows = 4;
constexpr int64_t first_window = 64 * KiB;
// A larger object takes longer to hash than to look up.
constexpr size_t small_object = 4 * KiB;

}  // namespace

std::string RecordReader::read(const Digest& digest) {
  if (auto record = read_next(digest)) return std::move(*record);
  const auto locate = [&] {
    auto place = database_.read(
        [&](db::Session& session) { return db::locate_object(session, project_, digest); });
    if (place) return std::move(*place);
    throw Error{Code::damaged, fmt::format("the store has lost the object {}", digest.str())};
  };
  const db::ObjectPlace place = locate();
  try {
    return read_at(place);
  } catch (const Error& error) {
    if (error.code() != Code::damaged) throw;
  }
  // Garbage collection may have just moved it, or only a part of the pack may be lost.
  const db::ObjectPlace present = locate();
  return blobs_.read(present.pack, present.object.offset, present.object.length);
}

// Spares the lookup if the object follows the last one. It must match its hash, since only the
// index knows whether a damaged copy has been replaced.
std::optional<std::string> RecordReader::read_next(const Digest& digest) {
  if (windows_.empty() || windows_.front().next >= windows_.front().bytes.size())
    return std::nullopt;
  Window& window = windows_.front();
  try {
    const Record record = parse_record(std::string_view{window.bytes}.substr(window.next));
    if (record.digest != digest || record.size > small_object) return std::nullopt;
    codec_.open(record);
    window.next += record.whole.size();
    return std::string{record.whole};
  } catch (const Error& error) {
    if (error.code() != Code::damaged) throw;
    return std::nullopt;  // or it goes on beyond the window
  }
}

// A reader that goes on where its window ends gets one that is eight times as long.
std::string RecordReader::read_at(const db::ObjectPlace& place) {
  const int64_t offset = place.object.offset, length = place.object.length;
  const auto found = std::ranges::find(windows_, place.pack, &Window::pack);
  if (found != windows_.end()) {
    std::rotate(windows_.begin(), found, found + 1);
  } else {
    windows_.push_front({place.pack});
    windows_.resize(std::min(windows_.size(), most_windows));
  }
  Window& window = windows_.front();
  const int64_t held = std::ssize(window.bytes);
  if (offset < window.offset || offset + length > window.offset + held) {
    const bool in_order = offset >= window.offset && offset <= window.offset + 2 * held;
    const int64_t wanted = std::max(first_window, in_order ? 8 * held : 0);
    window.bytes = blobs_.read(place.pack, offset,
                               std::max(length, std::min(wanted, place.pack_size.count - offset)));
    window.offset = offset;
  }
  window.next = static_cast<size_t>(offset + length - window.offset);
  return window.bytes.substr(static_cast<size_t>(offset - window.offset),
                             static_cast<size_t>(length));
}

}  // namespace sortie
