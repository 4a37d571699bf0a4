
#include "api/team_wire.hpp"
#include "base/json_convert.hpp"
#include "cli/views.hpp"

namespace sortie {

template std::string to_json(const std::vector<cli::ServerChoice>&);
template std::string to_json(const std::vector<api::ProjectDetail>&);
template std::string to_json(const std::vector<api::UserDetail>&);
template std::string to_json(const std::vector<AuditEntry>&);
template std::string to_json(const std::vector<Secret>&);
template std::string to_json(const std::vector<StatementEntry>&);
template std::string to_json(const std::vector<Token>&);
template std::string to_json(const std::vector<UsageSum>&);

}  // namespace sortie
