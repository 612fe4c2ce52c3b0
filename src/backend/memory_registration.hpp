// Brings the memory that a user's records lie in within the reach of a run's teams.
#pragma once

#include <headrace/error.hpp>

#include "base/memory.hpp"

namespace headrace::detail {

// Teams would find this host memory at another address, as under WSL2. What `allocate` gives is not
// so.
class OutOfReach : public Error {
 public:
  using Error::Error;
};

// For the host's memory and CPU threads, which need nothing. Calls throw `InputError` or `Error`.
class MemoryRegistration {
 public:
  virtual ~MemoryRegistration() = default;

  virtual Memory allocate(u64 bytes) const { return allocate_pages(bytes); }
  // Teams can read the memory for as long as the result lives.
  virtual std::shared_ptr<void> admit(u8* /*memory*/, u64 /*bytes*/) const { return {}; }
  // The user may free memory that this holds, so whatever lies at its address later must not share
  // it.
  virtual void retire(const std::shared_ptr<void>& /*admitted*/) const {}

  virtual int export_dma_buf(u8* /*memory*/, u64 /*bytes*/) const {
    throw InputError("only GPU memory has a dma-buf; set `buffers` to gpu");
  }
  // Lets a library use the memory from the calling thread, for as long as the result lives.
  virtual std::shared_ptr<void> enter() const { return {}; }
  // Whether teams can be sure to see what other devices write, at least after a `flush`.
  virtual bool sees_peer_writes() const { return true; }
  // Makes what other devices have written visible to the teams.
  virtual void flush() const {}
};

}  // namespace headrace::detail
