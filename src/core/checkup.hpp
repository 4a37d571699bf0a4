#pragma once

#include <boost/describe/enum.hpp>
#include <optional>
#include <string>
#include <vector>

#include "base/enums.hpp"
#include "base/json.hpp"

namespace sortie {

// What `sortie doctor` finds.
BOOST_DEFINE_ENUM_CLASS(Health, ok, warning, problem)

struct Finding {
  std::string subject;
  Health health = Health::ok;
  std::string message;
  std::string hint;
  std::optional<std::string> pool;  // none for the server itself
};
BOOST_DESCRIBE_STRUCT(Finding, (), (subject, health, message, hint, pool))

struct Checkup {
  std::vector<Finding> findings;
};
BOOST_DESCRIBE_STRUCT(Checkup, (), (findings))

}  // namespace sortie
