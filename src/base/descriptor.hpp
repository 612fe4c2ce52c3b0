// Owns a file descriptor, and closes it.
#pragma once

namespace headrace::detail {

class Descriptor {
 public:
  // A negative number, as a failed `open` returns, owns nothing.
  explicit Descriptor(int number) : number_(number) {}
  Descriptor(const Descriptor&) = delete;
  Descriptor& operator=(const Descriptor&) = delete;
  ~Descriptor();

  int number() const { return number_; }

 private:
  int number_;
};

}  // namespace headrace::detail
