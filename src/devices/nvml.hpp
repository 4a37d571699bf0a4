#pragma once

#include <string>
#include <string_view>

#include "devices/vendor.hpp"

namespace sortie {

// Reads the devices through NVML, or through Iluvatar's ixML, which has the same functions. A
// library may hang or crash, so this is for a process of its own, and never a static one.
Readings read_through_library(const Vendor& vendor, const std::string& path);

constexpr std::string_view mig_fault =
    "is split into MIG instances, which can be declared by their uuids in server.yaml";

}  // namespace sortie
