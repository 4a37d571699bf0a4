#include "api/home.hpp"
#include "api/runner_protocol.hpp"
#include "base/json_convert.hpp"

namespace sortie {

SORTIE_JSON(api::Announcement);
SORTIE_JSON(api::Assignment);
SORTIE_JSON(api::Orders);
SORTIE_JSON(api::Report);
SORTIE_JSON(api::Ticket);

SORTIE_JSON(api::MachineSettings);
SORTIE_JSON_WITH_SCHEMA(api::SetupAnswer);
SORTIE_JSON_WITH_SCHEMA(api::SetupResult);

}  // namespace sortie
