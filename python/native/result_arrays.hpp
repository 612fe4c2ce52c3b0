// Makes the NumPy arrays that results are handed out in. NumPy is called as Python code would call
// it, so the build needs none of its headers. All of this needs the GIL.
#pragma once

#include <sys/mman.h>

#include <deque>

#include "native.hpp"

namespace headrace::python {

// An object's memory, through the buffer protocol.
class BufferOf {
 public:
  BufferOf(nb::handle object, int flags) {
    if (PyObject_GetBuffer(object.ptr(), &view_, flags) != 0) throw nb::python_error();
  }
  BufferOf(const BufferOf&) = delete;
  BufferOf& operator=(const BufferOf&) = delete;
  ~BufferOf() { PyBuffer_Release(&view_); }

  std::span<std::byte> bytes() const {
    return {static_cast<std::byte*>(view_.buf), std::size_t(view_.len)};
  }
  // These need `PyBUF_STRIDES`. `rows` gives their count, and the bytes from one to the next.
  std::pair<Py_ssize_t, Py_ssize_t> rows() const {
    return {view_.ndim > 1 ? view_.shape[0] : 1, view_.strides[0]};
  }
  bool is_packed_as(std::span<const Py_ssize_t> shape) const {
    return std::ranges::equal(std::span(view_.shape, view_.ndim), shape) &&
           PyBuffer_IsContiguous(&view_, 'C') != 0;
  }

 private:
  Py_buffer view_{};
};

// A copy for NumPy to view.
template <class T>
nb::object column_of(const std::vector<T>& items) {
  return nb::bytearray(items.data(), items.size() * sizeof(T));
}

// The base of an array whose memory is not NumPy's. It lives as long as any view of that array.
struct ArrayMemory {
  std::span<const std::byte> bytes;
  bool is_read_only;
  std::shared_ptr<void> owner;
};

class ResultArrays {
 public:
  struct Array {
    nb::object object;
    std::byte* memory = nullptr;
  };

  explicit ResultArrays(nb::object dtype) : dtype_(std::move(dtype)) {}

  // It is not zeroed. The faults of fresh pages cost several times what a copy into them does, so a
  // large array gets the pages of one that Python has dropped.
  Array allocate(nb::handle shape, std::size_t bytes) {
    if (bytes < large_bytes) {
      nb::object array = empty_(shape, dtype_);
      std::byte* memory = BufferOf(array, PyBUF_WRITABLE).bytes().data();
      return {std::move(array), memory};
    }
    const std::shared_ptr<Pages> pages(spare_or_fresh(bytes).release(),
                                       [spares = std::weak_ptr(spares_)](Pages* dropped) {
                                         std::unique_ptr<Pages> own(dropped);
                                         if (const std::shared_ptr<Spares> alive = spares.lock())
                                           keep(*alive, std::move(own));
                                       });
    return {view(shape, {pages->bytes.first(bytes), false, pages}), pages->bytes.data()};
  }

  nb::object view(nb::handle shape, ArrayMemory memory) const {
    return ndarray_(shape, dtype_, std::move(memory));
  }

 private:
  // An output keeps dropped arrays up to that many bytes, or that many arrays if they are larger.
  static constexpr std::size_t most_spare_bytes = std::size_t{64} << 20;
  static constexpr std::size_t most_large_spares = 1;

  struct Pages {
    explicit Pages(std::size_t size) {
      void* first = mmap(nullptr, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
      if (first == MAP_FAILED) throw std::bad_alloc();
      madvise(first, size, MADV_HUGEPAGE);
      bytes = {static_cast<std::byte*>(first), size};
    }
    Pages(const Pages&) = delete;
    Pages& operator=(const Pages&) = delete;
    ~Pages() {
      const WithoutGil released;
      munmap(bytes.data(), bytes.size());
    }

    std::span<std::byte> bytes;
  };

  struct Spares {
    std::deque<std::unique_ptr<Pages>> newest_first;
    std::size_t bytes = 0;

    std::unique_ptr<Pages> remove(const decltype(newest_first)::iterator& place) {
      std::unique_ptr<Pages> pages = std::move(*place);
      newest_first.erase(place);
      bytes -= pages->bytes.size();
      return pages;
    }
  };

  // Other threads run while pages are freed, so that comes only once the list is in order.
  static void keep(Spares& spares, std::unique_ptr<Pages> pages) {
    spares.bytes += pages->bytes.size();
    spares.newest_first.push_front(std::move(pages));
    while (spares.bytes > most_spare_bytes && spares.newest_first.size() > most_large_spares) {
      spares.remove(spares.newest_first.end() - 1);
    }
  }

  std::unique_ptr<Pages> spare_or_fresh(std::size_t bytes) {
    const auto spare = std::ranges::find_if(spares_->newest_first, [&](const auto& pages) {
      return bytes <= pages->bytes.size() && pages->bytes.size() <= 2 * bytes;
    });
    if (spare != spares_->newest_first.end()) return spares_->remove(spare);
    return std::make_unique<Pages>(bytes);
  }

  nb::object dtype_;
  nb::object empty_ = nb::module_::import_("numpy").attr("empty");
  nb::object ndarray_ = nb::module_::import_("numpy").attr("ndarray");
  std::shared_ptr<Spares> spares_ = std::make_shared<Spares>();
};

}  // namespace headrace::python
