#pragma once

#include <list>
#include <map>
#include <memory>
#include <mutex>
#include <optional>
#include <set>
#include <shared_mutex>
#include <span>
#include <vector>

#include "base/clock.hpp"
#include "base/digest.hpp"
#include "core/ids.hpp"

namespace sortie {

// Who uploads. All that one upload sends or is told is there stays until it is finished, or has
// been silent for the retention of uploads.
struct Uploader {
  ProjectId project;
  std::string lease = "none";  // chosen by the client
  bool by_runner = false;      // results are never refused for a quota

  auto operator<=>(const Uploader&) const = default;
};

// The objects that garbage collection must keep although no row names them yet.
class Pins {
 public:
  struct Pinned {
    ProjectId project;
    std::vector<Digest> digests;
  };
  using Pin = std::shared_ptr<void>;

  // Held from looking objects up until they are pinned, so that none is deleted in between. Never
  // taken inside a transaction.
  std::shared_lock<std::shared_mutex> looking();
  // Until the last copy is destroyed.
  [[nodiscard]] Pin pin(Pinned pinned);
  void extend_lease(const Uploader& uploader, std::span<const Digest> digests);
  void end_lease(const Uploader& uploader);

  // For the one collector. While it lives, it learns of every pin that there is or comes to be.
  class Watch {
   public:
    // Ends the leases that have been silent since `cutoff`.
    Watch(Pins& pins, TimePoint cutoff);
    Watch(const Watch&) = delete;
    ~Watch();

    const std::set<Uploader>& uploading() const { return uploading_; }
    // Those that the last call did not give.
    std::vector<Pinned> take();
    // Held while objects are deleted.
    std::unique_lock<std::shared_mutex> deleting();

   private:
    Pins& pins_;
    std::set<Uploader> uploading_;
  };

 private:
  struct Lease {
    TimePoint heard;
    std::vector<Digest> digests;
  };

  std::mutex turnstile_;  // so that a stream of lookers cannot starve the collector
  std::shared_mutex gate_;
  std::mutex mutex_;
  std::list<Pinned> pins_;
  std::map<Uploader, Lease> leases_;
  std::optional<std::vector<Pinned>> unseen_;  // by the watch, if there is one
};

}  // namespace sortie
