#pragma once

#include <functional>
#include <set>
#include <span>

#include "base/digest.hpp"
#include "base/fd.hpp"
#include "base/units.hpp"
#include "core/ids.hpp"

namespace sortie {

// The copies of datasets, models and images' layers on one node. Its runners share them without a
// daemon, through locks that end with their holder.
class InputCache {
 public:
  struct Wish {
    ProjectId project;
    Digest snapshot;
    Bytes size;
    std::string form;  // of a layer: in which way it is laid out
  };

  // One copy, which is not evicted while this lives.
  class Copy {
   public:
    Copy(Copy&&) = default;
    ~Copy();

    std::string path() const;

    enum class State : uint8_t {
      ready,
      busy,     // another runner is filling it
      spoiled,  // it was written to, and reserve() will not give it again
    };
    // Looks at every file's times. Unless the copy is whole or is being filled, `fill` is called to
    // complete what the folder holds.
    State prepare(const std::function<void(int folder)>& fill) const;
    // For a layer, which no job can reach but through an overlay: it is not looked at again, and
    // keeps its modes. `fill` gets an empty folder. `form` says in which way it is laid out.
    State prepare_layer(const std::string& form, const std::function<void(int folder)>& fill) const;
    // Whether it would outlast a power cut, and saying so once the disk has been synced.
    bool is_durable() const;
    void set_durable() const;
    void spoil() const;

   private:
    friend class InputCache;
    Copy(std::string folder, Fd use) : folder_(std::move(folder)), use_(std::move(use)) {}

    std::string folder_;
    Fd use_;
  };

  explicit InputCache(std::string folder) : folder_(std::move(folder)) {}

  // A copy for each wish, or none while those in use leave too little of `limit`. It evicts those
  // that were used longest ago. Throws Code::no_space if the disk is too full even without them.
  std::optional<std::vector<Copy>> reserve(std::span<const Wish> wishes, Bytes limit) const;
  // Returns the size of what it removed.
  Bytes drop_all_but(const std::set<Digest>& kept) const;

 private:
  std::string folder_;
};

// Throws Code::never_fits.
void check_cache_fits(Bytes needed, Bytes limit);

}  // namespace sortie
