#include "snapshot/index.hpp"

#include <unistd.h>

#include <algorithm>

#include "base/binary.hpp"
#include "base/error.hpp"
#include "base/files.hpp"

namespace sortie {
namespace {

constexpr std::string_view magic = "SortieIndex";
constexpr uint8_t format_version = 2;  // in 1 no folder has a stamp

void put_node(std::string& out, const Node& node) {
  put_entry(out, node.entry);
  put_fixed(out, node.stamp, 8);
  put_number(out, node.children.size());
  for (const Node& child : node.children) put_node(out, child);
}

Node take_node(Decoder& in, size_t depth) {
  Node node{take_entry(in), in.fixed(8)};
  const size_t count = in.number();
  in.require(count <= in.rest().size() && depth <= deepest_folder + 1, "it is impossibly large");
  node.children.reserve(count);
  for (size_t i = 0; i < count; ++i) node.children.push_back(take_node(in, depth + 1));
  return node;
}

const std::string& name_of(const Node& node) { return node.entry.name; }

}  // namespace

// Some file systems count in seconds, and FAT in pairs of them.
bool changed_since(const struct stat& status, TimePoint time) {
  const TimePoint changed{std::chrono::seconds{status.st_ctim.tv_sec} +
                          Duration{status.st_ctim.tv_nsec / 1000}};
  const bool coarse = status.st_ctim.tv_nsec % 10'000'000 == 0;
  return changed + (coarse ? Duration{2100ms} : Duration{20ms}) >= time;
}

Stamp trusted_stamp(const struct stat& status, TimePoint start) {
  return changed_since(status, start) ? 0 : stamp_of(status);
}

const Node* Node::child(std::string_view name, size_t likely) const {
  if (likely < children.size() && children[likely].entry.name == name) return &children[likely];
  const auto found = std::ranges::lower_bound(children, name, std::less<>{}, name_of);
  return found != children.end() && found->entry.name == name ? &*found : nullptr;
}

const Node* Node::find(std::string_view path) const {
  const Node* node = this;
  for (const std::string_view name : split(path, '/')) {
    node = node->child(name);
    if (node == nullptr) break;
  }
  return node;
}

Node load_index(const std::string& path) {
  try {
    const std::string bytes = read_file(path).value_or("");
    if (bytes.empty()) return {};
    Decoder in{bytes, "an index"};
    in.header(magic, format_version);
    const Digest sum = in.digest();
    return sum == Digest::of({in.rest()}) ? take_node(in, 0) : Node{};
  } catch (const Error&) {
    return {};
  }
}

void save_index(const std::string& path, const Node& root) {
  std::string bytes = std::string{magic} + static_cast<char>(format_version);
  const size_t sum_at = bytes.size();
  bytes.append(Digest::size, '\0');
  put_node(bytes, root);
  const Digest sum = Digest::of({std::string_view{bytes}.substr(sum_at + Digest::size)});
  sum.bytes().copy(&bytes[sum_at], Digest::size);
  // In place, because a rename over an old file makes ext4 write it out first. The sum catches a
  // reader or another writer that comes between.
  try {
    const Fd file = open_file(path, O_WRONLY | O_CREAT);
    write_all(file.get(), bytes, path);
    if (ftruncate(file.get(), std::ssize(bytes)) != 0) throw system_error("write", path);
  } catch (const Error&) {
    unlink(path.c_str());
  }
}

}  // namespace sortie
