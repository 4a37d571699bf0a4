#pragma once

#include <string>

#include "base/text.hpp"

namespace sortie {

// A network of a job's own, with a way out through a program in user space, and none to the
// machine's loopback.

// The paths of pasta and slirp4netns, as far as they are installed.
Strings find_network_helpers();

// Moves this process, of one thread, into a new network namespace. The helper, if there is one,
// ends with it. Throws if that does not come up.
void enter_own_network(const std::string& helper, const std::string& scratch);

// The machine's resolv.conf, with the helper as its only server.
std::string resolver_settings();

}  // namespace sortie
