#include "snapshot/recheck.hpp"

#include <linux/magic.h>
#include <sys/vfs.h>

#include <algorithm>
#include <atomic>
#include <thread>

#include "base/error.hpp"
#include "base/paths.hpp"

namespace sortie {
namespace {

constexpr size_t worth_threads = 1000, nodes_in_task = 512;
constexpr unsigned most_threads = 8;

// Some entries of one folder. The task with the first also lists it.
struct Task {
  const Node* folder;
  std::string path;
  size_t first;
  Stamp stamp = 0;  // under which the folder has the recorded names
};

struct Round {
  int root;
  int64_t mark;
  std::optional<dev_t> dated_disk;
  TimePoint start = now();
};

// Returns how many nodes there are.
size_t plan(const Node& folder, const std::string& path, std::vector<Task>& tasks) {
  size_t nodes = folder.children.size();
  for (size_t first = 0; first == 0 || first < nodes; first += nodes_in_task)
    tasks.push_back({&folder, path, first});
  for (const Node& child : folder.children) {
    if (child.is(EntryType::folder)) nodes += plan(child, join_path(path, child.entry.name), tasks);
  }
  return nodes;
}

const std::string& name_of(const Node& node) { return node.entry.name; }

void check_names(Task& task, int folder, const Round& round) {
  const struct stat status = status_of(folder);
  if (!task.path.empty() && (status.st_mode & 0777) != task.folder->entry.mode) return;
  const Stamp stamp = status.st_dev == round.dated_disk ? trusted_stamp(status, round.start) : 0;
  if ((stamp == 0 || stamp != task.folder->stamp) &&
      !std::ranges::equal(list_folder(folder), task.folder->children, {}, {}, name_of))
    return;
  task.folder->mark = -round.mark;
  task.stamp = stamp;
}

void carry_out(Task& task, const Round& round) try {
  const Fd folder = open_beneath(round.root, task.path);
  const std::span all{task.folder->children};
  if (task.first == 0) check_names(task, folder.get(), round);
  for (const Node& node :
       all.subspan(task.first, std::min(nodes_in_task, all.size() - task.first))) {
    if (is_as_recorded(folder.get(), node)) node.mark = round.mark;
  }
} catch (const Error&) {
  // The walk meets it too.
}

void mark_whole_folders(const Node& folder, int64_t mark) {
  bool whole = folder.mark == -mark;
  for (const Node& child : folder.children) {
    if (child.is(EntryType::folder)) mark_whole_folders(child, mark);
    whole = whole && child.mark == mark;
  }
  if (whole) folder.mark = mark;
}

}  // namespace

bool dates_its_folders(int descriptor) {
  struct statfs disk{};
  return fstatfs(descriptor, &disk) == 0 &&
         (disk.f_type == EXT4_SUPER_MAGIC || disk.f_type == XFS_SUPER_MAGIC ||
          disk.f_type == BTRFS_SUPER_MAGIC);
}

bool is_as_recorded(int folder, const Node& node) {
  if (node.is(EntryType::link)) return link_target(folder, name_of(node)) == node.entry.target;
  const auto status = node.is(EntryType::file) ? status_at(folder, name_of(node)) : std::nullopt;
  return status && stamp_of(*status) == node.stamp;
}

int64_t Recheck::new_mark() {
  static std::atomic<int64_t> last = 0;
  return ++last;
}

Recheck::Recheck(int folder, const Node& index) {
  std::vector<Task> tasks;
  if (plan(index, "", tasks) < worth_threads) return;
  const Round round{
      folder, mark_,
      dates_its_folders(folder) ? std::optional{status_of(folder).st_dev} : std::nullopt};
  std::atomic<size_t> next = 0;
  const auto work = [&] {
    for (size_t i = 0; (i = next++) < tasks.size();) carry_out(tasks[i], round);
  };
  std::vector<std::jthread> helpers;
  try {
    while (helpers.size() + 1 < std::min(std::thread::hardware_concurrency(), most_threads))
      helpers.emplace_back(work);
  } catch (const std::system_error&) {
    // Fewer will do.
  }
  work();
  helpers.clear();
  mark_whole_folders(index, mark_);
  for (const Task& task : tasks) {
    if (task.stamp != 0) stamps_[task.folder] = task.stamp;
  }
}

Stamp Recheck::stamp_for(const Node* folder) const {
  const auto found = stamps_.find(folder);
  return found != stamps_.end() ? found->second : 0;
}

Strings Recheck::list(int folder, const Node* node, std::string_view path) const {
  if (node == nullptr || std::abs(node->mark) != mark_) return list_folder(folder, path);
  Strings names;
  names.reserve(node->children.size());
  for (const Node& child : node->children) names.push_back(child.entry.name);
  return names;
}

}  // namespace sortie
