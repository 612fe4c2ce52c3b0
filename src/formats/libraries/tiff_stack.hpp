// Tells the position and the channel of each page of a TIFF stack, from the metadata of OME,
// Micro-Manager, ImageJ, ScanImage or tifffile.
#pragma once

#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "base/input_file.hpp"

namespace headrace::detail {

// The tags of a page that may hold such metadata.
struct PageTexts {
  std::string_view description = {};
  std::string_view software = {};
  std::string_view micro_manager = {};
};

// Positions and channels are in the order of their numbers.
struct PagePlace {
  u64 position = 0;
  u64 channel = 0;
  std::string position_name = {};
  std::string channel_name = {};
  bool is_guess = false;  // the metadata does not say that these are channels
};

class TiffStack {
 public:
  // With `guesses_channels`, an array whose axes have no names has channels as a .npy file does.
  TiffStack(const InputFile& file, bool guesses_channels)
      : file_(file), guesses_channels_(guesses_channels) {}

  // Micro-Manager describes every page after its pixels, so one that lacks that is cut off.
  bool is_damaged(const PageTexts& texts) const {
    return describes_pages_ && texts.micro_manager.empty();
  }

  // Takes each page in turn. Empty for one that the metadata leaves out. Throws `InputError`.
  std::optional<PagePlace> place_next(const PageTexts& texts);

 private:
  struct Axis {
    char letter;  // C for channels, ? for what may be channels, and P for positions
    u64 length;
  };

  // A series of pages that step through `axes`, of which the first is the fastest.
  struct Series {
    std::vector<Axis> axes;
    std::vector<std::string> channel_names = {};
    std::string name = {};
  };

  // Pages that are the planes of a series from `first_plane` on.
  struct PageRun {
    std::size_t series;
    u64 first_plane = 0;
    u64 pages = ~u64{0};
  };

  void read_ome(std::string_view xml);
  std::optional<Series> series_in(const PageTexts& texts) const;
  PagePlace micro_manager_place(std::string_view json);

  const InputFile& file_;
  bool guesses_channels_;
  bool describes_pages_ = false;
  u64 page_ = 0;
  bool is_ome_ = false;
  std::vector<Series> series_{Series{}};
  std::map<u64, PageRun> runs_{{0, {0}}};  // by their first pages
  std::map<std::string, u64> positions_;   // Micro-Manager's, numbered as they turn up
  std::map<std::string, u64> channels_;
};

}  // namespace headrace::detail
