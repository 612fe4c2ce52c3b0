// The thread that calls `fdatasync` twice a second while files are being written.
#include "nodes/file_syncer.hpp"

#include <fcntl.h>
#include <unistd.h>

#include <filesystem>
#include <list>
#include <utility>

#include "base/descriptor.hpp"
#include "run/run_state.hpp"

namespace headrace::detail {

FileSyncer::FileSyncer(const std::vector<std::string>& paths) {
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
          if (!state->is_dirty.exchange(false) && !is_last) continue;
          for (const Descriptor& file : files) {
            // EINVAL is from a file system that has no disk.
            if (fdatasync(file.number()) != 0 && errno != EINVAL) state->error = errno;
          }
          // A new file's name is stored in its folder, so that is synced once too. A folder that
          // cannot be listed cannot be synced.
          for (const Descriptor& folder : std::exchange(folders, {})) fsync(folder.number());
        }
      });
}

bool FileSyncer::finish() {
  if (!thread_) return true;
  finishing_.set_value();
  // A stop waits for a sink's thread for `stop_grace`.
  const bool is_done = thread_->join_until(deadline_after(stop_grace * 3 / 5));
  thread_.reset();
  return is_done;
}

}  // namespace headrace::detail
