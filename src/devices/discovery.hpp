#pragma once

#include "devices/vendor.hpp"

namespace sortie {

// Whether the machine has its tool or its library. It starts nothing.
bool is_installed(const Vendor& vendor);
// The addresses of its cards on the PCI bus, also without a driver.
Strings cards_on_bus(const Vendor& vendor);

// Through its library, in a child that `sortied --probe` runs, or else through its tool. Both throw
// if neither answers within `patience`.
Readings read_devices(const Vendor& vendor, Duration patience, const std::stop_token& stop = {});
// The same for what the devices do, and by the tool first.
Readings sample_devices(const Vendor& vendor, Duration patience, const std::stop_token& stop);

}  // namespace sortie
