#include "runner/saved_root.hpp"

#include "api/transfer.hpp"

namespace sortie {

SavedRoot save_root(const Enclosure& enclosure, api::Client& client, SavedRoot root, bool asked,
                    const Progress& progress) {
  try {
    if (!asked) root.problem = enclosure.reason_to_discard();
    if (root.problem) return root;
    api::with_second_upload([&](bool /*afresh*/) {
      root.changes = enclosure.upload_changes(client, progress);
      if (root.changes) client.call({"PUT", "/runner/root", to_json(root)});
    });
  } catch (const Error& error) {
    root.changes.reset();
    root.problem = error.what();
  }
  return root;
}

}  // namespace sortie
