
#include "api/team_wire.hpp"
#include "base/json_convert.hpp"

namespace sortie {

SORTIE_JSON(api::JobEvent);
SORTIE_JSON_WITH_SCHEMA(api::AssetLink);
SORTIE_JSON_WITH_SCHEMA(api::Balance);
SORTIE_JSON_WITH_SCHEMA(api::CheckoutRequest);
SORTIE_JSON_WITH_SCHEMA(api::Event<api::Checkout>);
SORTIE_JSON_WITH_SCHEMA(api::Event<api::ProjectDetail>);
SORTIE_JSON_WITH_SCHEMA(api::Grant);
SORTIE_JSON_WITH_SCHEMA(api::Membership);
SORTIE_JSON_WITH_SCHEMA(api::NewProject);
SORTIE_JSON_WITH_SCHEMA(api::ProjectDetail);
SORTIE_JSON_WITH_SCHEMA(api::ProjectPage);
SORTIE_JSON_WITH_SCHEMA(api::ProjectUpdate);
SORTIE_JSON_WITH_SCHEMA(api::SecretList);
SORTIE_JSON_WITH_SCHEMA(api::SecretValue);
SORTIE_JSON_WITH_SCHEMA(api::StatementPage);
SORTIE_JSON_WITH_SCHEMA(api::UsageReport);

}  // namespace sortie
