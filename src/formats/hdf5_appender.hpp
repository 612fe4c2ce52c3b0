// Writes an HDF5 file whose datasets grow by rows, and which is valid whenever the process dies.
//
// libhdf5 cannot promise that: it writes a flush's metadata in no set order, and in its SWMR mode
// it marks the file so that plain readers refuse it. Here everything is added where no reader yet
// looks, and one write within the file's first page then counts the new rows.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "base/output_file.hpp"
#include "base/record_type.hpp"

namespace headrace::detail {

// A dataset's elements are numbers, or structs of `columns` that have no padding.
struct Hdf5Table {
  std::string name;
  std::vector<Column> columns;  // a number has one, with no name
  Extents row;

  u64 element_bytes() const;
  u64 row_bytes() const { return row.samples() * element_bytes(); }
  // Whether the format has room for so large a row, and for so many axes and names.
  bool fits() const;
};

class Hdf5Appender {
 public:
  // The tables lie in the last of `groups`, each of which lies in the one before. Only the last
  // table may have many columns. The caller writes `header()` to the empty file.
  Hdf5Appender(OutputFile& file, const std::vector<std::string>& groups,
               const std::vector<Hdf5Table>& tables);

  const std::string& header() const { return header_; }

  // These throw `Error`, and then leave the file as of the last `commit`.
  void append(std::size_t table, std::string_view bytes);
  // Lets readers see all that was appended, which must be whole rows.
  void commit();
  // Gives back the room that was set aside at the file's end.
  void trim();

  bool is_due() const { return uncommitted_bytes_ >= least_chunk_bytes; }

 private:
  static constexpr u64 least_chunk_bytes = u64{64} * 1024;

  // A dataset, whose chunks of rows are listed in a B-tree.
  struct Growing {
    u64 axes;
    u64 row_bytes;
    u64 chunk_rows;
    u64 rows_at = 0;  // where the header has the count of rows, and the tree's root
    u64 root_at = 0;
    u64 stored_bytes = 0;
    u64 last_chunk = 0;
    std::vector<u64> last_nodes = {};  // of each level, from the leaves up
    std::string pending = {};

    u64 chunk_bytes() const { return chunk_rows * row_bytes; }
  };

  u64 add_dataset(const Hdf5Table& table);
  void store(Growing& table, std::string_view bytes);
  void add_chunk(Growing& table);
  u64 add_node(const Growing& table, u64 level, u64 first_chunk, u64 left_sibling);
  void link(const Growing& table, u64 node, u64 slot, u64 child);
  u64 allocate(u64 bytes);
  void state_size(u64 bytes);

  OutputFile& file_;
  std::string header_;
  std::vector<Growing> tables_;
  u64 used_bytes_ = 0;
  u64 file_bytes_ = 0;
  u64 uncommitted_bytes_ = 0;
};

}  // namespace headrace::detail
