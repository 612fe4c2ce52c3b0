// Keeps a user's own kernel on the GPU. docs/reference/own-kernels.md is its manual.
#pragma once

#include <headrace/detail/engine/user_kernel/program.hpp>
#include <headrace/error.hpp>
#include <headrace/grid.hpp>
#include <headrace/options.hpp>
#include <span>
#include <tuple>

namespace headrace {

// Each means what it does in `RunOptions`.
struct ResidentOptions {
  Backend backend = Backend::automatic;
  Duration lease = std::chrono::milliseconds(20);
  u32 device = 0;
};

// What stands between <<< and >>>.
struct LaunchShape {
  Dimensions blocks;
  Dimensions threads;
  u32 shared_bytes = 0;
};

namespace detail {

class KernelLaunch;
struct ResidentAccess;

#ifdef __CUDACC__
// Gives a program its code for the GPU.
template <class First, class... Parameters>
void bind_kernel(Program& program, void (*kernel)(First, Parameters...),
                 const std::type_identity_t<Parameters>&... arguments) {
  static_assert(sizeof(First) == sizeof(LaunchState));
  const auto values = std::make_shared<std::tuple<Parameters...>>(arguments...);
  program.values = values;
  std::apply([&](auto&... each) { program.arguments = {static_cast<void*>(&each)...}; }, *values);
  program.find_kernel = [kernel]() -> void* {
    cudaFunction_t function = nullptr;
    const cudaError_t error = cudaGetFuncBySymbol(&function, reinterpret_cast<const void*>(kernel));
    if (error == cudaSuccess) return function;
    throw Error(std::string("cannot load the kernel: ") + cudaGetErrorString(error));
  };
}
#endif

}  // namespace detail

// Owns a kernel's memory, doorbells and channels, and runs one kernel at a time. Set-up throws
// `InputError` or `Error`, and is for one thread.
class Resident {
 public:
  explicit Resident(const ResidentOptions& options = {});
  Resident(Resident&& other) noexcept = default;
  Resident& operator=(Resident&& other) noexcept = default;
  // Stops the kernel.
  ~Resident() = default;

  Backend backend() const;
  // Multiprocessors, or usable cores: a number of blocks that fits, and keeps all busy.
  u32 processors() const;

  // Zeroed memory that lasts as long as this object. The host reaches the grid's own only through
  // `write` and `read`, and shared memory directly.
  template <class T>
  T* allocate(std::size_t count) {
    return static_cast<T*>(allocate_bytes(count, sizeof(T), false));
  }
  template <class T>
  T* allocate_shared(std::size_t count) {
    return static_cast<T*>(allocate_bytes(count, sizeof(T), true));
  }
  template <class T>
  void write(T* to, std::span<const std::type_identity_t<T>> from) const {
    copy(to, from.data(), from.size_bytes(), true);
  }
  template <class T>
  void read(std::span<std::type_identity_t<T>> to, const T* from) const {
    copy(to.data(), from, to.size_bytes(), false);
  }

  // `depth` is how many of a doorbell's rings, or of a channel's values, may be in flight.
  Doorbell doorbell(u32 blocks, u32 depth = 64);
  template <class T>
  Channel<T> channel(Direction direction, u32 depth = 1024) {
    return {open(direction, sizeof(T), depth, 1)};
  }

#ifdef __CUDACC__
  // Returns once every block is running. The kernel is started anew, with the same arguments, for
  // each lease.
  template <class... Parameters>
  void launch(void (*kernel)(Lease, Parameters...), LaunchShape shape,
              const std::type_identity_t<Parameters>&... arguments) {
    detail::Program program{shape.blocks, shape.threads, shape.shared_bytes};
    detail::bind_kernel(program, kernel, arguments...);
    start(std::move(program));
  }
#endif

  // One thread at a time uses each doorbell's or channel's end. The blocks see what it wrote before
  // a ring or a send, and it sees what they wrote before their answer.
  [[nodiscard]] Status ring(const Doorbell& bell, u64 value = 0, Duration timeout = forever) const {
    return put(bell.channel_ring, &value, timeout);
  }
  // Waits until every block has answered all rings but the last `unanswered`.
  [[nodiscard]] Status wait_for_answers(const Doorbell& bell, Duration timeout = forever,
                                        u32 unanswered = 0) const;
  // The timeout applies to the ring and to the wait separately.
  [[nodiscard]] Status ring_and_wait(const Doorbell& bell, u64 value = 0,
                                     Duration timeout = forever) const {
    const Status status = ring(bell, value, timeout);
    return status == Status::ok ? wait_for_answers(bell, timeout) : status;
  }

  template <class T>
  [[nodiscard]] Status send(const Channel<T>& out, const std::type_identity_t<T>& value,
                            Duration timeout = forever) const {
    return put(out.channel_ring, &value, timeout);
  }
  template <class T>
  [[nodiscard]] Received<T> receive(const Channel<T>& in, Duration timeout = forever) const {
    Received<T> received{};
    received.status = take(in.channel_ring, &received.value, timeout);
    return received;
  }

  // Any thread may call these. `wait` is true once the kernel has ended, and throws its error.
  bool wait(Duration timeout = forever) const;
  // Ends every wait. Throws the kernel's error, or `Error` if a block is still at work after the
  // timeout.
  void stop(Duration timeout = default_stop_timeout) const;
  u64 leases() const;

 private:
  friend detail::ResidentAccess;

  std::shared_ptr<detail::KernelLaunch> start(detail::Program program);
  void* allocate_bytes(std::size_t count, std::size_t size, bool shared);
  void copy(void* to, const void* from, std::size_t bytes, bool to_grid) const;
  detail::ChannelRing open(Direction direction, u32 bytes, u32 depth, u32 readers);
  Status put(const detail::ChannelRing& channel_ring, const void* value,
             Duration timeout) const noexcept;
  Status take(const detail::ChannelRing& channel_ring, void* value,
              Duration timeout) const noexcept;

  struct Core;
  std::shared_ptr<Core> core_;
};

// For `launch_roles` and `iterate`.
struct detail::ResidentAccess {
  static std::shared_ptr<KernelLaunch> start(Resident& resident, Program program) {
    return resident.start(std::move(program));
  }
};

}  // namespace headrace
