#pragma once

#include "api/team_wire.hpp"
#include "server/jobs/context.hpp"
#include "server/route.hpp"

namespace sortie {

// Signing in and up, and one's own account and tokens.
void add_sign_in_routes(Routes& routes, const JobContext& jobs);
// Users, quotas, drains and the audit log.
void add_admin_routes(Routes& routes, const JobContext& jobs);

// Throws Code::conflict on a personal server.
void require_team(const JobContext& jobs);
api::IssuedToken issue_token(db::Transaction& transaction, const User& user,
                             const api::NewToken& request);
api::UserDetail describe_user(db::Session& session, const TeamSettings& team, const User& user);

}  // namespace sortie
