#pragma once

#include <string>

#include "base/fd.hpp"

// Namespaces and mounts. A process enters a user namespace only while it has one thread.

namespace sortie {

// Enters a new mount namespace, and new ones of the kinds in `more`. An ordinary user needs a user
// namespace first, in which they stay themselves.
bool enter_namespaces(int more = 0);
// Tried in a child, because there is no way back from half a namespace.
bool namespaces_allowed(int more = 0);

// Unless this process may mount already, it becomes root of a user namespace, which has the user's
// subordinate ids too if /etc/subuid grants any. Throws if the machine allows none.
void become_root();
// Whether files can have other owners than root here.
bool has_many_users();
// Whether this is the machine's own user namespace.
bool in_first_user_namespace();

// As remove_tree(), also for what belongs to the user's subordinate ids.
void remove_owned_tree(const std::string& path);

void bind_mount(const std::string& source, const std::string& target);
void make_read_only(const std::string& target, bool with_submounts);
// Of a new network namespace.
void raise_loopback();

}  // namespace sortie
