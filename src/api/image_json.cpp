
#include "api/image_wire.hpp"
#include "api/pool_wire.hpp"
#include "base/json_convert.hpp"
#include "core/checkup.hpp"

namespace sortie {

SORTIE_JSON_WITH_SCHEMA(api::Commit);
SORTIE_JSON_WITH_SCHEMA(api::DeviceList);
SORTIE_JSON_WITH_SCHEMA(api::Event<Checkup>);
SORTIE_JSON_WITH_SCHEMA(api::Event<api::NamedImage>);
SORTIE_JSON_WITH_SCHEMA(api::Event<api::Pushed>);
SORTIE_JSON_WITH_SCHEMA(api::ImageDetail);
SORTIE_JSON_WITH_SCHEMA(api::ImagePage);
SORTIE_JSON_WITH_SCHEMA(api::PoolList);
SORTIE_JSON_WITH_SCHEMA(api::Pull);
SORTIE_JSON_WITH_SCHEMA(api::Push);

}  // namespace sortie
