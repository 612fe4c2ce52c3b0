// Binds `Run` and `RemoteRun`. Stages never need the GIL, so a run can be stopped at any time.
#include <fcntl.h>
#include <sys/socket.h>

#include <future>
#include <headrace/remote_run.hpp>
#include <thread>

#include "native.hpp"

namespace headrace::python {
namespace {

// Sends each line to a socket that a Python thread reads.
class LogSocket {
 public:
  explicit LogSocket(int socket) : socket_(fcntl(socket, F_DUPFD_CLOEXEC, 0)) {
    if (socket_ < 0) throw Error("cannot open the log; close some files");
  }
  LogSocket(const LogSocket&) = delete;
  LogSocket& operator=(const LogSocket&) = delete;
  ~LogSocket() { close(socket_); }

  void write(const std::string& line) const {
    const std::string whole = line + "\n";
    send(socket_, whole.data(), whole.size(), MSG_NOSIGNAL);
  }

 private:
  int socket_;
};

struct StopFlag {
  std::atomic<bool> is_set = false;
};

HeldRun start(const HeldPipeline& file, std::optional<int> log, bool report,
              const StopFlag& stopping) {
  RunOptions options = file->options;
  options.report = report;
  if (log) {
    options.log = [socket = std::make_shared<LogSocket>(*log)](const std::string& line) {
      socket->write(line);
    };
  }
  const WithoutGil released;
  return HeldRun(Run(file->pipeline, options, stopping.is_set));
}

// Stops a run on a detached thread. A stop may have to wait for a stage, and must finish whatever
// Python does meanwhile.
class Stop {
 public:
  Stop(const HeldRun& run, double timeout) {
    // The task lets go of the run before it is done, so that the thread frees nothing later.
    std::packaged_task<void()> stop([own = run.shared(), timeout]() mutable {
      std::exchange(own, {})->stop(from_seconds(timeout));
    });
    done_ = stop.get_future();
    std::thread(std::move(stop)).detach();
  }

  // False while the stop is in progress. Any error stays with the run.
  bool wait(double timeout) const {
    const WithoutGil released;
    return done_.wait_for(from_seconds(timeout)) == std::future_status::ready;
  }

 private:
  std::future<void> done_;
};

// As bytes, since it may quote a path that is not UTF-8.
nb::bytes page_of(const HeldRun& run) {
  const std::string page = [&] {
    const WithoutGil released;
    return run->report();
  }();
  return nb::bytes(page.data(), page.size());
}

nb::list unfinished(const HeldRun& run) {
  nb::list lines;
  for (const std::string& line : run->unfinished())
    lines.append(nb::bytes(line.data(), line.size()));
  return lines;
}

// Calls `set` with the settings by node, without the GIL.
template <class Set>
std::uint64_t set_all(const nb::dict& changes, Set set) {
  std::map<std::string, Settings> all;
  for (const auto& [node, settings] : changes) {
    all[nb::cast<std::string>(node)] = settings_of(settings);
  }
  const WithoutGil released;
  return set(std::exchange(all, {}));
}

// `Target` is a `Run` or a `RemoteRun`. Gives the kept, the added and the removed nodes.
template <class Target>
std::vector<std::vector<std::string>> preview(const Target& target, const HeldPipeline& file) {
  const auto [kept, added, removed] = target.preview_rewire(file->pipeline);
  return {kept, added, removed};
}

}  // namespace

nb::tuple tuple_of(const StreamType& type) {
  nb::list columns;
  for (const Column& column : type.element.columns) {
    columns.append(nb::make_tuple(column.name, int(column.dtype), column.offset));
  }
  return nb::make_tuple(type.element.bytes, nb::tuple(columns), nb::tuple(nb::cast(type.shape)),
                        type.varies, type.on_gpu);
}

void bind_run(nb::module_& module) {
  using Released = nb::call_guard<WithoutGil>;
  module.def("run_names", run_names, Released());
  nb::class_<RemoteRun>(module, "RemoteRun")
      .def(nb::init<std::string>())
      .def("json", &RemoteRun::counters_json, Released())
      .def("description", &RemoteRun::description, Released())
      .def("preview_rewire", preview<RemoteRun>, Released())
      .def(
          "rewire",
          [](const RemoteRun& self, const HeldPipeline& file) {
            return self.rewire(file->pipeline);
          },
          Released())
      .def("set", [](const RemoteRun& self, const nb::dict& changes) {
        return set_all(changes, [&](const auto& all) { return self.set(all); });
      });

  nb::class_<StopFlag>(module, "StopFlag").def(nb::init<>()).def("set", [](StopFlag& self) {
    self.is_set = true;
  });
  module.def("start", start);
  module.def("is_compiling", is_compiling);
  nb::class_<HeldRun>(module, "Run")
      .def("type_of", [](const HeldRun& self,
                         const std::string& node) { return tuple_of(self->type_of(node)); })
      .def("expected_records", [](const HeldRun& self) { return self->expected_records(); })
      .def("backend", [](const HeldRun& self) { return int(self->backend()); })
      .def("description", [](const HeldRun& self) { return self->description(); })
      .def(
          "json", [](const HeldRun& self) { return to_json(self->counters()); }, Released())
      .def("report", page_of)
      .def(
          "preview_rewire",
          [](const HeldRun& self, const HeldPipeline& file) { return preview(*self, file); },
          Released())
      .def(
          "rewire",
          [](const HeldRun& self, const HeldPipeline& file, double timeout) {
            return self->rewire(file->pipeline, from_seconds(timeout));
          },
          Released())
      .def("set",
           [](const HeldRun& self, const nb::dict& changes, double timeout) {
             return set_all(changes,
                            [&](const auto& all) { return self->set(all, from_seconds(timeout)); });
           })
      .def(
          "wait",
          [](const HeldRun& self, double timeout) { return self->wait(from_seconds(timeout)); },
          Released())
      .def(
          "drain",
          [](const HeldRun& self, double timeout) { return self->drain(from_seconds(timeout)); },
          Released())
      .def("raise_if_failed", [](const HeldRun& self) { self->throw_if_failed(); })
      .def("unfinished", unfinished);
  nb::class_<Stop>(module, "Stop").def(nb::init<const HeldRun&, double>()).def("wait", &Stop::wait);
}

}  // namespace headrace::python
