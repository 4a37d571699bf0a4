#pragma once

#include <fmt/format.h>

#include <boost/describe/class.hpp>
#include <span>
#include <string>

#include "base/text.hpp"

namespace sortie {

// A confined container takes its mounts from a stage, in a mount namespace of its own. So its
// runtime needs no way into the server's folders, and nobody can turn a path into a link once it
// has been checked.

constexpr const char* stage_folder = "/dev/shm";

struct Prop {
  std::string path;   // which the administrator or Sortie chose
  std::string inner;  // beneath that, which the user chose: it is opened with their rights, and
                      // without following links
  bool writable = false;
};
BOOST_DESCRIBE_STRUCT(Prop, (), (path, inner, writable))

// Where the prop in that place lies.
inline std::string staged(size_t place) { return fmt::format("{}/{}", stage_folder, place); }

void set_stage(std::span<const Prop> props);

}  // namespace sortie
