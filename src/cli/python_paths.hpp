#pragma once

#include "api/home.hpp"
#include "api/wire.hpp"
#include "snapshot/index.hpp"

namespace sortie::cli {

// Makes a job import the snapshot's copy of packages that were installed from its folder with
// `pip install -e`, by adding their places to its PYTHONPATH, which the runner points at the copy.
// Returns a notice for each import that will still come from the folder itself.
Strings pin_python_imports(api::Submission& job, const Node& code, const api::Home& home);

}  // namespace sortie::cli
