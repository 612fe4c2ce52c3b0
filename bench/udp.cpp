// The `udp` workload: the digitizer's records in packets over loopback, beside a loop that only
// receives them.
#include <arpa/inet.h>
#include <sys/socket.h>

#include <array>
#include <atomic>
#include <thread>

#include "daq_stream.hpp"

namespace headrace::bench {
namespace {

using namespace std::chrono_literals;

constexpr u32 payload_bytes = 8000;
constexpr u32 packets_per_record = digitizer::samples * sizeof(i32) / payload_bytes;

// On a free port of loopback, with as large a buffer as a `udp` node asks for.
struct LoopbackSocket {
  LoopbackSocket() {
    address.sin_family = AF_INET;
    address.sin_addr.s_addr = htonl(INADDR_LOOPBACK);
    socklen_t size = sizeof address;
    require(bind(number, name(), size) == 0 && getsockname(number, name(), &size) == 0,
            "loopback has no free port");
    size = sizeof buffer_bytes;
    setsockopt(number, SOL_SOCKET, SO_RCVBUF, &buffer_bytes, size);
    getsockopt(number, SOL_SOCKET, SO_RCVBUF, &buffer_bytes, &size);
  }
  LoopbackSocket(const LoopbackSocket&) = delete;
  LoopbackSocket& operator=(const LoopbackSocket&) = delete;
  ~LoopbackSocket() { close(number); }

  sockaddr* name() { return reinterpret_cast<sockaddr*>(&address); }

  int number = socket(AF_INET, SOCK_DGRAM | SOCK_CLOEXEC, 0);
  sockaddr_in address{};
  u32 buffer_bytes = 64 << 20;
};

// Sends `count` records as fast as they are dealt with, and returns how long that took. No more are
// under way than the socket holds. `finished()` says how many have been dealt with.
template <class Finished>
Duration send_records(const DaqRecords& records, sockaddr_in to, u64 count, Finished finished) {
  std::vector<i32> samples(u64{rotation} * records.samples());
  for (u64 i = 0; i < rotation; ++i) records.write(i, &samples[i * records.samples()]);
  LoopbackSocket socket;
  socket.address = to;
  require(connect(socket.number, socket.name(), sizeof to) == 0, "loopback cannot be reached");
  // The system charges such a packet a little over twice its size.
  const u64 window = std::max<u64>(socket.buffer_bytes / (3 * records.bytes()), 1);
  const auto await = [&](u64 least) {
    for (const Clock::time_point due = Clock::now() + wait_limit; finished() < least;) {
      require(Clock::now() < due,
              "packets were lost; headrace doctor says how to enlarge the socket's buffer");
      std::this_thread::yield();
    }
  };

  std::array<u64, packets_per_record> numbers{};
  std::array<std::array<iovec, 2>, packets_per_record> pieces{};
  std::array<mmsghdr, packets_per_record> messages{};
  const Clock::time_point start = Clock::now();
  for (u64 i = 0; i < count; ++i) {
    await(i + 1 - std::min(i + 1, window));
    auto* record = reinterpret_cast<u8*>(&samples[i % rotation * records.samples()]);
    for (u32 part = 0; part < packets_per_record; ++part) {
      numbers[part] = i * packets_per_record + part;
      pieces[part] = {
          {{&numbers[part], sizeof(u64)}, {record + part * payload_bytes, payload_bytes}}};
      messages[part].msg_hdr.msg_iov = pieces[part].data();
      messages[part].msg_hdr.msg_iovlen = pieces[part].size();
    }
    require(sendmmsg(socket.number, messages.data(), messages.size(), 0) == std::ssize(messages),
            "a packet could not be sent");
  }
  await(count);
  return Clock::now() - start;
}

Measurement through_udp_node(const DaqRecords& records, u64 count, const RunOptions& options) {
  const sockaddr_in address = LoopbackSocket().address;
  Pipeline pipeline;
  const Node in = pipeline.add("in", "udp",
                               {{"address", "127.0.0.1:" + std::to_string(ntohs(address.sin_port))},
                                {"dtype", "int32"},
                                {"shape", records.samples()},
                                {"sequence", "0,8,little"},
                                {"packet_timeout", "1s"}});
  const Node peaks = pipeline.add("peaks", "peaks", peak_settings(records));
  pipeline.connect(in.out, peaks.in);
  pipeline.connect(peaks.out, pipeline.add("out", "output").in);
  const Run run(pipeline, options);
  const Reader<Peak> reader = run.reader<Peak>("out");
  u64 finished = 0;
  u64 whole = 0;
  const Duration time = send_records(records, address, count, [&] {
    while (const Result<Peak> result = reader.take(Duration::zero())) {
      finished = result.sequence + 1;
      if ((result.flags & RecordFlag::incomplete) != 0) continue;
      require(records.are_right(result.sequence, result.values), "a result is wrong");
      ++whole;
    }
    return finished;
  });
  Measurement measurement = from_throughput(whole, records.bytes(), time);
  measurement.records = count;
  measurement.lost = count - whole;
  return measurement;
}

// Every batch goes to the same buffers, and nothing reads the samples.
Measurement through_recvmmsg(const DaqRecords& records, u64 count) {
  const LoopbackSocket socket;
  const timeval wait{.tv_sec = 0, .tv_usec = 10'000};
  setsockopt(socket.number, SOL_SOCKET, SO_RCVTIMEO, &wait, sizeof wait);
  std::atomic<u64> received = 0;
  const std::jthread receiver([&](const std::stop_token& stop) {
    constexpr u32 batch = 64;
    std::vector<std::array<u8, 8192>> buffers(batch);
    std::array<iovec, batch> pieces{};
    std::array<mmsghdr, batch> messages{};
    for (u32 i = 0; i < batch; ++i) {
      pieces[i] = {buffers[i].data(), buffers[i].size()};
      messages[i].msg_hdr.msg_iov = &pieces[i];
      messages[i].msg_hdr.msg_iovlen = 1;
    }
    while (!stop.stop_requested()) {
      received +=
          std::max(recvmmsg(socket.number, messages.data(), batch, MSG_WAITFORONE, nullptr), 0);
    }
  });
  const Duration time =
      send_records(records, socket.address, count, [&] { return received / packets_per_record; });
  return from_throughput(count, records.bytes(), time);
}

}  // namespace

std::vector<Variant> udp(const Request& request, bool /*on_gpu*/) {
  const auto records = std::make_shared<DaqRecords>(digitizer::ranges());
  const u64 count = request.records;
  const RunOptions options = request.on_one_core ? one_core : RunOptions{};
  return {{"headrace", [=] { return through_udp_node(*records, count, options); }},
          {"recvmmsg", [=] { return through_recvmmsg(*records, count); }}};
}

}  // namespace headrace::bench
