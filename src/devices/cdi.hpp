#pragma once

#include <optional>
#include <span>
#include <string>
#include <vector>

#include "base/process.hpp"
#include "core/device.hpp"

// What a container needs in order to use some devices.

namespace sortie {

struct ContainerEdits {
  struct Bind {
    std::string source, target;
    Strings options{"rbind", "ro", "nosuid"};
    std::string type = "bind";
  };
  struct Hook {
    std::string stage, path;
    Strings arguments, environment;
    std::optional<int64_t> timeout;
  };
  std::vector<Bind> nodes, mounts;
  std::vector<Hook> hooks;
  Environment environment;
  std::string library_folder, program_folder;  // to be searched too
  Strings notices;
};

// From the CDI files in `folders`, of which a later one overrides. Nothing unless they have every
// one of the devices. Adds to `problems` for a file that cannot be read.
std::optional<ContainerEdits> edits_from_cdi(std::span<const Device> devices,
                                             const Strings& folders, Strings& problems);
// From CDI, or else from what is known of the vendor.
ContainerEdits edits_for(std::span<const Device> devices, const Strings& cdi_folders);

}  // namespace sortie
