// Fuzz targets for the readers of files.
#include <fstream>
#include <headrace/file_info.hpp>
#include <headrace/stages/peaks/peak.hpp>
#include <sstream>

#include "formats/checksums.hpp"
#include "formats/libraries/matlab_element.hpp"
#include "formats/libraries/tiff_stack.hpp"
#include "nodes/csv_sink.hpp"
#include "nodes/file_playback.hpp"
#include "nodes/jsonl_sink.hpp"
#include "target.hpp"

namespace headrace::detail::fuzzing {
namespace {

// False if the records are too large to be read.
bool play(Input bytes, Settings settings, Way way = Way::file) {
  put_on_standard_input(bytes, way);
  settings.emplace("path", "-");
  bool is_small = true;
  attempt([&] {
    FilePlayback playback("input", bind<FileSource>({"input", "file", settings}));
    playback.max_records();
    const u64 size = playback.format().bytes();
    is_small = playback.format().size() <= most_read_bytes && size <= most_read_bytes;
    if (!is_small) return;
    const std::atomic<bool> stopping = false;
    playback.begin(stopping);
    std::vector<u8> record(size);
    for (u64 done = 0; done < most_read_bytes && playback.read(record.data());) done += size + 4096;
  });
  return is_small;
}

// `headrace info`, and the settings that pick a part.
void fuzz_parts(Input bytes) {
  put_on_standard_input(bytes);
  attempt([] { file_info({{"path", "-"}}); });
  play(bytes, {{"dataset", 1}, {"channel", 0}});
  play(bytes, {{"channel", 1}, {"uneven", true}});
  for (const int axis : {0, 1}) play(bytes, {{"axis", axis}, {"first_row", "header"}});
}

// In each way that a file is read.
void fuzz_file(Input bytes) {
  if (play(bytes, {{"repeat", 2}})) read_array(bytes);
  play(bytes, {{"as_frames", true}}, Way::pipe);
  play(bytes, {{"shape", "2x2"}});
  fuzz_parts(bytes);

  put_on_standard_input(bytes);
  Pipeline pipeline;
  pipeline.connect(pipeline.add("input", "file", {{"path", "-"}}).out,
                   pipeline.add("output", "output").in);
  check_plan(pipeline, {.backend = Backend::cpu});
}

void fuzz_fits(Input bytes) {
  fuzz_file(bytes);
  for (const char* hdu : {"SCI", "SCI,2"}) play(bytes, {{"hdu", hdu}});
}

void fuzz_export(Input bytes) {
  for (const char* column : {"", "2", "ch1"}) play(bytes, {{"column", column}});
  fuzz_parts(bytes);
}

void fuzz_table(Input bytes) {
  for (const char* columns : {"", "x,column|y,row"}) read_array(bytes, {.columns = columns});
  read_array(bytes, {.is_list = true});
}

void fuzz_resume(Input bytes) {
  const Element pair{8, {{"a", Dtype::int32, 0}, {"b", Dtype::int32, 4}}};
  for (const Format& format : {Format{element_of(Dtype::int16), {{2, 2}}}, {pair, {{9}}, true}}) {
    for (const LineFormat& lines : {csv_lines(format), jsonl_lines(format)}) {
      std::istringstream text{std::string(bytes)};
      attempt<Unresumable>([&] {
        const u64 kept = bytes_before(2, text, lines);
        expect(kept == 0 || bytes.at(kept - 1) == '\n', "whole lines");
      });
    }
  }
}

// Mends the checks, which hardly any mutation would pass.
void fuzz_recording(Input bytes) {
  std::string file(bytes);
  const auto word_at = [&](u64 at) {
    u32 word = 0;
    if (at < file.size()) file.copy(reinterpret_cast<char*>(&word), sizeof word, at);
    return u64{word};
  };
  const auto seal = [&](u64 first, u64 count, u64 at) {
    if (std::max(first + count, at + 4) > file.size()) return;
    file.replace(at, 4, serialized(crc32c(std::as_bytes(std::span(file).subspan(first, count)))));
  };
  u64 at = std::max<u64>(word_at(12), 4);
  seal(0, at - 4, at - 4);
  while (at < file.size()) {
    const u64 values = std::min<u64>(word_at(at + 36) * word_at(24), file.size());
    if (word_at(at + 36) != RecordedHead::end_count) seal(at + 48, values, at + 40);
    seal(at, 44, at + 44);
    at += 48 + values;
  }
  fuzz_file(file);
  play(bytes, {});
}

// The metadata of a TIFF's pages, in each tag that may hold it.
void fuzz_stack(Input text) {
  const InputFile file("input", "/dev/null");
  for (const PageTexts& first : {PageTexts{text}, PageTexts{"", text}, PageTexts{"", "", text}}) {
    TiffStack stack(file, true);
    attempt([&] {
      for (const PageTexts& page : {first, PageTexts{}, first, PageTexts{}}) stack.place_next(page);
    });
  }
}

// The search for a variable's bytes. matio itself allocates whatever a header claims.
void fuzz_matlab(Input bytes) {
  put_on_standard_input(bytes);
  const InputFile file("input", "-");
  libz.load_for(file);
  const std::vector<std::vector<u64>> paths{{}, {0}, {1}, {1, 1}};
  for (const MatElement& element :
       {mat_element_at(file, 0, true), mat_element_at(file, 128, false)}) {
    for (u64 i = 0; i < 2 * paths.size(); ++i) {
      MatStream stream(file, element);
      std::array<u8, 256> numbers{};
      if (stream.find({element, paths[i / 2], 15}, i % 2 != 0)) stream.read(numbers);
      stream.finish();
    }
  }
}

}  // namespace

std::vector<Target> file_targets() {
  return {
      {"npy", fuzz_file, "\x93NUMPY"},
      {"pgm", fuzz_file, "P"},
      {"fits", fuzz_fits, "SIMPLE"},
      {"tiff", fuzz_file},
      {"stack", fuzz_stack},
      {"sigmf", fuzz_file},
      {"wav", fuzz_file, "R"},
      {"npz", fuzz_file, "PK"},
      {"png", fuzz_file, "\x89PNG"},
      {"matlab", fuzz_matlab},
      {"recording", fuzz_recording, "\x89HRC"},
      {"export", fuzz_export},
      {"events", fuzz_file},
      {"lecroy", fuzz_file, "WAVEDESC"},
      {"isf", fuzz_file, ":WFM"},
      {"wfm", fuzz_file},
      {"keysight", fuzz_file},
      {"wavedump", fuzz_file},
      {"compass", fuzz_file},
      {"table", fuzz_table},
      {"resume", fuzz_resume},
  };
}

}  // namespace headrace::detail::fuzzing
