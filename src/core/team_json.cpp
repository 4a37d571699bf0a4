
#include "base/json_convert.hpp"
#include "core/account.hpp"

namespace sortie {

SORTIE_JSON(UnixAccount);
SORTIE_JSON_WITH_SCHEMA(Drain);
SORTIE_JSON_WITH_SCHEMA(Quota);
SORTIE_JSON_WITH_SCHEMA(Secret);
SORTIE_JSON_WITH_SCHEMA(User);

}  // namespace sortie
