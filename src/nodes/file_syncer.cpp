#include "nodes/file_syncer.hpp"

#include <fcntl.h>
#include <unistd.h>

#include <filesystem>
#include <list>
#include <utility>

#include "base/input_file.hpp"
#include "run/run_state.hpp"

namespace headrace::detail {

Syncer::Syncer(const std::vector<std::string>& paths) {
  if (paths.empty()) return;
  std::list<Descriptor> files;
  std::list<Descriptor> folders;
  for (const std::filesystem::path path : paths) {
    files.emplace_back(open(path.c_str(), O_WRONLY | O_CLOEXEC));
    folders.emplace_back(open(path.parent_path().c_str(), O_RDONLY | O_CLOEXEC));
  }
  thread_.emplace(
      "headrace-sync", [state = state_, files = std::move(files), folders = std::move(folders),
                        finishing = finishing_.get_future()]() mutable {
        for (bool is_last = false; !is_last;) {
          is_last = finishing.wait_for(std::chrono::milliseconds(500)) == std::future_status::ready;
          if (!state->is_due.exchange(false) && !is_last) continue;
          for (const Descriptor& file : files) {
            // EINVAL is from a file system that has no disk.
            if (fdatasync(file.number()) != 0 && errno != EINVAL) state->error = errno;
          }
          // A new file's name is its folder's to keep. One that cannot be listed cannot be synced.
          for (const Descriptor& folder : std::exchange(folders, {})) fsync(folder.number());
        }
      });
}

bool Syncer::finish() {
  if (!thread_) return true;
  finishing_.set_value();
  // A stop waits for a sink's thread for `stop_grace`.
  const bool is_done = thread_->join_until(deadline_after(stop_grace * 3 / 5));
  thread_.reset();
  return is_done;
}

}  // namespace headrace::detail
