
#include "api/remote.hpp"
#include "api/team_wire.hpp"
#include "base/json_convert.hpp"

namespace sortie {

SORTIE_JSON(api::KnownServers);
SORTIE_JSON_WITH_SCHEMA(api::AuditPage);
SORTIE_JSON_WITH_SCHEMA(api::Confirmation);
SORTIE_JSON_WITH_SCHEMA(api::IssuedToken);
SORTIE_JSON_WITH_SCHEMA(api::NewToken);
SORTIE_JSON_WITH_SCHEMA(api::NewUser);
SORTIE_JSON_WITH_SCHEMA(api::PasswordChange);
SORTIE_JSON_WITH_SCHEMA(api::SignIn);
SORTIE_JSON_WITH_SCHEMA(api::SignUp);
SORTIE_JSON_WITH_SCHEMA(api::TokenList);
SORTIE_JSON_WITH_SCHEMA(api::UserDetail);
SORTIE_JSON_WITH_SCHEMA(api::UserPage);
SORTIE_JSON_WITH_SCHEMA(api::UserUpdate);

}  // namespace sortie
