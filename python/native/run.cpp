// A run. None of its threads ever needs the GIL, so it can be stopped at any time.
#include <fcntl.h>
#include <sys/socket.h>

#include <headrace/pipeline_file.hpp>
#include <headrace/remote_run.hpp>
#include <headrace/run.hpp>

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

Run start(const PipelineFile& file, std::optional<int> log, bool report, const StopFlag& stopping) {
  RunOptions options = file.options;
  options.report = report;
  if (log) {
    options.log = [socket = std::make_shared<LogSocket>(*log)](const std::string& line) {
      socket->write(line);
    };
  }
  const WithoutGil released;
  return Run(file.pipeline, options, stopping.is_set);
}

nb::tuple stream_type(const Run& run, const std::string& node) {
  const StreamType type = run.type_of(node);
  nb::list columns;
  for (const Column& column : type.element.columns) {
    columns.append(nb::make_tuple(column.name, int(column.dtype), column.offset));
  }
  return nb::make_tuple(type.element.bytes, columns, type.shape, type.varies);
}

// As bytes, since it may quote a path that is not UTF-8.
nb::bytes page_of(const Run& run) {
  const std::string page = [&] {
    const WithoutGil released;
    return run.report();
  }();
  return nb::bytes(page.data(), page.size());
}

std::map<std::string, Settings> settings_by_node(const nb::dict& changes) {
  std::map<std::string, Settings> all;
  for (const auto& [node, settings] : changes) {
    all[nb::cast<std::string>(node)] = settings_of(settings);
  }
  return all;
}

}  // namespace

void bind_run(nb::module_& module) {
  using Released = nb::call_guard<WithoutGil>;
  module.def("run_names", run_names, Released());
  nb::class_<RemoteRun>(module, "RemoteRun")
      .def(nb::init<std::string>())
      .def("json", &RemoteRun::counters_json, Released())
      .def("description", &RemoteRun::description, Released())
      .def("set", [](const RemoteRun& self, const nb::dict& changes) {
        const auto all = settings_by_node(changes);
        const WithoutGil released;
        return self.set(all);
      });

  nb::class_<StopFlag>(module, "StopFlag").def(nb::init<>()).def("set", [](StopFlag& self) {
    self.is_set = true;
  });
  module.def("start", start);
  nb::class_<Run>(module, "Run")
      .def("type_of", stream_type)
      .def("backend", [](const Run& self) { return int(self.backend()); })
      .def("description", &Run::description)
      .def(
          "json", [](const Run& self) { return to_json(self.counters()); }, Released())
      .def("report", page_of)
      .def("set",
           [](const Run& self, const nb::dict& changes, double timeout) {
             const auto all = settings_by_node(changes);
             const WithoutGil released;
             return self.set(all, from_seconds(timeout));
           })
      .def("wait",
           [](const Run& self, double timeout) {
             const WithoutGil released;
             return self.wait(from_seconds(timeout));
           })
      .def("stop", [](Run& self, double timeout) {
        const WithoutGil released;
        self.stop(from_seconds(timeout));
      });
}

}  // namespace headrace::python
