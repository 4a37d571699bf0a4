#include "sandbox/input_cache.hpp"

#include <sys/file.h>

#include <algorithm>
#include <atomic>
#include <thread>

#include "base/files.hpp"
#include "base/paths.hpp"
#include "base/process.hpp"
#include "base/walk.hpp"
#include "sandbox/namespaces.hpp"

namespace sortie {
namespace {

// A copy is the folder PROJECT.SNAPSHOT.SIZE.RANDOM, with these in it.
constexpr const char* data_name = "data";
constexpr const char* use_name = "use";    // locked by all its users, and dated by the last
constexpr const char* fill_name = "fill";  // locked by whoever fills it
constexpr const char* seal_name = "seal";  // its fingerprint, and the boot in which it was filled
constexpr const char* spoiled_name = "spoiled";
constexpr const char* durable_name = "durable";
constexpr std::string_view trash_prefix = "trash.";

// Unlike any time that a write would leave, also within the same tick of the clock.
constexpr timespec sealed_date{1'000'000'000, 0};

void lock(const Fd& file, int how) {
  while (flock(file.get(), how) != 0) {
    if (errno != EINTR) throw system_error("lock", "the cache of datasets and models");
  }
}

Fd open_lock(const std::string& folder, const char* name) {
  return open_file(join_path(folder, name), O_RDWR | O_CREAT);
}

int walkers() { return static_cast<int>(std::clamp(std::thread::hardware_concurrency(), 2U, 8U)); }

// No program can set a ctime, so every change shows here, also one made by root.
std::string fingerprint(int folder) {
  std::atomic<uint64_t> sum = stamp_of(status_of(folder));
  walk_folder(
      folder, [&](int, const std::string&, const struct stat& status) { sum += stamp_of(status); },
      walkers());
  return std::to_string(sum);
}

void set_protection(int top, bool sealed) {
  const auto set = [&](int folder, const std::string& name, const struct stat& status) {
    if (S_ISLNK(status.st_mode)) return;
    const std::array<timespec, 2> times{sealed_date, sealed_date};
    if (fchmodat(folder, name.c_str(), sealed ? status.st_mode & 0555 : status.st_mode | 0200, 0) !=
            0 ||
        utimensat(folder, name.c_str(), times.data(), 0) != 0) {
      throw system_error("write-protect", name);
    }
  };
  walk_folder(top, set, walkers());
  set(top, ".", status_of(top));
}

std::string boot_id() { return ProcessId::of(getpid()).value_or(ProcessId{}).boot; }

std::string key_of(const InputCache::Wish& wish) {
  return fmt::format("{}{}.{}.{}.", wish.form.empty() ? "" : fmt::format("layer{:.8}-", wish.form),
                     wish.project.count, wish.snapshot.str(), wish.size.count);
}

// The cache under its lock. What is evicted is deleted once others may go on.
class Shelf {
 public:
  struct Item {
    std::string name;
    std::string snapshot;
    Bytes size;
    timespec used;
    bool spoiled;
  };

  explicit Shelf(const std::string& folder) : folder_(folder) {
    make_folders(folder_);
    lock_ = open_lock(folder_, "lock");
    lock(lock_, LOCK_EX);
    for (const std::string& name : list_folder(folder_)) {
      const auto parts = split(name, '.');
      if (name.starts_with(trash_prefix)) trash_.push_back(name);
      if (parts.size() != 4) continue;
      const auto use = status_at(AT_FDCWD, join_path(path(name), use_name));
      items.push_back({name,
                       std::string{parts[1]},
                       {to_integer(parts[2]).value_or(0)},
                       use ? use->st_mtim : timespec{},
                       exists(join_path(path(name), spoiled_name))});
    }
    std::ranges::sort(items, {}, [](const Item& item) {
      return std::tuple{!item.spoiled, item.used.tv_sec, item.used.tv_nsec};
    });
  }
  Shelf(const Shelf&) = delete;

  ~Shelf() {
    lock_.close();
    for (const std::string& name : trash_) {
      try {
        remove_owned_tree(path(name));
      } catch (const Error&) {
        // Another runner is removing it too, or the next will.
      }
    }
  }

  std::string path(const std::string& name) const { return join_path(folder_, name); }

  // Only those who hold the shelf begin to use a copy, so the answer stays true.
  bool is_unused(const Item& item) const {
    const Fd use = try_open(AT_FDCWD, join_path(path(item.name), use_name), O_RDWR);
    return use ? flock(use.get(), LOCK_EX | LOCK_NB) == 0 : errno == ENOENT;
  }

  void evict(const Item& item) {
    const std::string name = std::string{trash_prefix} + random_hex(8);
    if (rename(path(item.name).c_str(), path(name).c_str()) != 0)
      throw system_error("remove", path(item.name));
    trash_.push_back(name);
  }

  std::vector<Item> items;  // the first to go comes first

 private:
  std::string folder_;
  Fd lock_;
  Strings trash_;
};

// Evicts what it must for `more`, or nothing if that would not do.
bool make_room(Shelf& shelf, const std::set<std::string>& wanted, Bytes more, Bytes limit) {
  Bytes total = more;
  for (const Shelf::Item& item : shelf.items) total += item.size;
  Bytes free = std::min(free_space(shelf.path("")), Bytes{INT64_MAX / 2});
  std::vector<const Shelf::Item*> victims;
  for (const Shelf::Item& item : shelf.items) {
    if (!item.spoiled && total <= limit && free >= more) break;
    if (wanted.contains(item.name) || !shelf.is_unused(item)) continue;
    victims.push_back(&item);
    total = total - item.size;
    free += item.size;
  }
  if (total > limit && more.count > 0) return false;
  if (free < more) {
    throw Error{Code::no_space,
                fmt::format("its image, datasets and models need {} more, and the disk that holds "
                            "{} has room for {}",
                            to_text(more), printable(shelf.path("")), to_text(free))}
        .hint("free some space there, or add the data with --in-place");
  }
  for (const Shelf::Item* item : victims) shelf.evict(*item);
  return true;
}

}  // namespace

void check_cache_fits(Bytes needed, Bytes limit) {
  if (needed <= limit) return;
  throw Error{
      Code::never_fits,
      fmt::format("the job's image, datasets and models take {}, and the pool's cache holds {}",
                  to_text(needed), to_text(limit))}
      .hint("raise the pool's 'cache' in server.yaml, or add the data with --in-place");
}

InputCache::Copy::~Copy() {
  if (use_) futimens(use_.get(), nullptr);
}

std::string InputCache::Copy::path() const { return join_path(folder_, data_name); }

void InputCache::Copy::spoil() const {
  open_file(join_path(folder_, spoiled_name), O_WRONLY | O_CREAT);
}

// Nothing is synced. So after a restart of the machine a copy is filled again, which reads the
// files and fetches only those that differ.
InputCache::Copy::State InputCache::Copy::prepare(
    const std::function<void(int folder)>& fill) const {
  const std::string seal_path = join_path(folder_, seal_name);
  const auto seal = read_file(seal_path);
  if (!seal) make_folders(path(), 0755);
  const Fd data = try_open_subfolder(AT_FDCWD, path());
  if (seal && seal->ends_with(" " + boot_id())) {
    if (data && seal->starts_with(fingerprint(data.get()) + " ")) return State::ready;
    spoil();
    return State::spoiled;
  }
  const Fd filling = open_lock(folder_, fill_name);
  if (!try_lock(filling.get(), folder_) || read_file(seal_path) != seal) return State::busy;
  if (!data || (seal && !seal->starts_with(fingerprint(data.get()) + " "))) {
    spoil();
    return State::spoiled;
  }
  unlink(seal_path.c_str());
  set_protection(data.get(), false);
  fill(data.get());
  set_protection(data.get(), true);
  replace_file(seal_path, fingerprint(data.get()) + " " + boot_id(), Sync::no);
  return State::ready;
}

InputCache::Copy::State InputCache::Copy::prepare_layer(
    const std::string& form, const std::function<void(int folder)>& fill) const {
  const std::string seal_path = join_path(folder_, seal_name);
  if (const auto seal = read_file(seal_path)) {
    if (seal->starts_with(form + " ") && (is_durable() || seal->ends_with(" " + boot_id())))
      return State::ready;
    spoil();
    return State::spoiled;
  }
  const Fd filling = open_lock(folder_, fill_name);
  if (!try_lock(filling.get(), folder_) || exists(seal_path)) return State::busy;
  remove_tree(path());
  make_folders(path(), 0755);
  fill(open_folder(path()).get());
  replace_file(seal_path, form + " " + boot_id(), Sync::no);
  return State::ready;
}

bool InputCache::Copy::is_durable() const { return exists(join_path(folder_, durable_name)); }

void InputCache::Copy::set_durable() const { open_lock(folder_, durable_name); }

std::optional<std::vector<InputCache::Copy>> InputCache::reserve(std::span<const Wish> wishes,
                                                                 Bytes limit) const {
  Shelf shelf{folder_};
  std::map<std::string, std::string> names;  // by key
  std::set<std::string> wanted;
  Bytes more, all;
  for (const Wish& wish : wishes) {
    const std::string key = key_of(wish);
    if (names.contains(key)) continue;
    const auto found = std::ranges::find_if(shelf.items, [&](const Shelf::Item& item) {
      return !item.spoiled && item.name.starts_with(key);
    });
    wanted.insert(names[key] = found != shelf.items.end() ? found->name : key + random_hex(4));
    if (found == shelf.items.end()) more += wish.size;
    all += wish.size;
  }
  check_cache_fits(all, limit);
  if (!make_room(shelf, wanted, more, limit)) return std::nullopt;
  std::vector<Copy> copies;
  for (const Wish& wish : wishes) {
    const std::string folder = shelf.path(names.at(key_of(wish)));
    make_folders(folder);
    Fd use = open_lock(folder, use_name);
    lock(use, LOCK_SH);
    futimens(use.get(), nullptr);
    copies.push_back({folder, std::move(use)});
  }
  return copies;
}

Bytes InputCache::drop_all_but(const std::set<Digest>& kept) const {
  std::set<std::string> names;
  for (const Digest& snapshot : kept) names.insert(snapshot.str());
  Bytes freed;
  Shelf shelf{folder_};
  for (const Shelf::Item& item : shelf.items) {
    if ((!item.spoiled && names.contains(item.snapshot)) || !shelf.is_unused(item)) continue;
    shelf.evict(item);
    freed += item.size;
  }
  return freed;
}

}  // namespace sortie
