// Makes the memory that holds a user's records readable by a run's teams.
#pragma once

#include <headrace/error.hpp>

#include "base/memory.hpp"

namespace headrace::detail {

// Teams would see this host memory at another address than the host does, as under WSL2. That never
// happens to memory from `allocate`.
class AddressMismatch : public Error {
 public:
  using Error::Error;
};

// This base class serves host memory and CPU threads, which need no registration. Calls throw
// `InputError` or `Error`.
class MemoryRegistration {
 public:
  virtual ~MemoryRegistration() = default;

  virtual Memory allocate(u64 bytes) const { return allocate_pages(bytes); }
  // Teams can read the memory for as long as the result lives.
  virtual std::shared_ptr<void> register_range(u8* /*memory*/, u64 /*bytes*/) const { return {}; }
  // Call when the user may free the memory while its registration lives on. Whatever lies at that
  // address later must then not share the registration.
  virtual void stop_sharing(const std::shared_ptr<void>& /*registered*/) const {}

  virtual int export_dma_buf(u8* /*memory*/, u64 /*bytes*/) const {
    throw InputError("only GPU memory has a dma-buf; set `buffers` to gpu");
  }
  // Lets a library use the memory from the calling thread, for as long as the result lives.
  virtual std::shared_ptr<void> make_current() const { return {}; }
  // Whether teams can be sure to see what other devices write, at least after a `flush`.
  virtual bool sees_peer_writes() const { return true; }
  // Makes what other devices have written visible to the teams.
  virtual void flush() const {}
};

}  // namespace headrace::detail
